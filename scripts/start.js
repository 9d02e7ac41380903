// `npm start`: the CLI, run from the directory where npm was typed. With no arguments it measures a sample.
process.chdir(process.env.INIT_CWD ?? '.');
if (process.argv.length === 2) {
  process.argv.push('run', '--', 'sh', '-c', 'head -c 20000000 /dev/urandom | gzip | wc -c');
}
await import('../dist/cli.cjs');
