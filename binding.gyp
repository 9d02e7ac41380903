{
  'target_defaults': {
    'include_dirs': ['native'],
    'cflags!': ['-O3', '-fno-omit-frame-pointer'],
    'cflags_cc!': ['-fno-exceptions', '-fno-rtti', '-std=gnu++17'],
    'cflags_cc': ['-std=c++20', '-O2', '-fvisibility=hidden', '-ffunction-sections', '-fdata-sections'],
    'ldflags': ['-static-libgcc', '-Wl,--gc-sections', '<!@(sh scripts/static-link-flag.sh -static-libstdc++)'],
  },
  'targets': [
    {
      'target_name': 'isometer',
      'sources': ['<!@(grep -vE "^native/(elf|launcher|profile|stream|symbols|trace|unwind)/" native/sources.txt)'],
      'dependencies': ["<!(node -p \"require('node-addon-api').targets\"):node_addon_api_except_all"],
      'defines': ['NAPI_VERSION=8', 'NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS'],
      # nodelete: a stuck read may outlive the worker thread that loaded the addon.
      # now: on the wrong libc it must fail to load, and not at its first call of what is missing.
      'ldflags': ['-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete', '-Wl,-z,now'],
      # A library of its own before glibc 2.34.
      'libraries': ['-ldl'],
    },
    {
      # The addon loads it when it needs the kernel's events.
      'target_name': 'isometer-trace',
      # node-gyp names it .node in a condition of this kind, and node-gyp-build would take that for the addon.
      'target_conditions': [['_type=="loadable_module"', {'product_extension': 'so'}]],
      'sources': [
        '<!@(grep -E "^native/(elf|profile|stream|symbols|trace|unwind|os|threads)/" native/sources.txt)',
        'native/perf/hotplug.cc',
        'native/proc/child_finder.cc',
        'native/proc/proc_files.cc',
        'native/proc/process.cc',
        'native/proc/threads.cc',
        'native/reading/kernel_file.cc',
      ],
      # The linker runs in build/.
      'ldflags': ['-Wl,--version-script=../native/trace/exports.map', '-Wl,-z,nodelete', '-Wl,-z,now', '-Wl,-z,defs'],
      'libraries': ['-ldl'],
    },
    {
      'target_name': 'isometer-launcher',
      'type': 'executable',
      'sources': ['<!@(grep -E "^native/(launcher|os)/" native/sources.txt)'],
      'ldflags!': ['-rdynamic'],
      'ldflags': ['<!@(sh scripts/static-link-flag.sh -static)'],
    },
  ],
}
