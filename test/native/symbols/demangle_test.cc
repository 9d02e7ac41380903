#include "symbols/demangle.h"

#include <doctest/doctest.h>

namespace isometer {
namespace {

// `f(P<int, int>, P<P<int, int>, P<int, int> >, ...)`, in which each parameter holds the one before it twice.
std::string doubling_symbol(int parameters) {
  std::string symbol = "_Z1f1PIiiE";
  for (int index = 0; index < parameters - 1; index++) {
    std::string last = {'S', "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[index], '_'};
    symbol += "S_I" + last + last + "E";
  }
  return symbol;
}

TEST_CASE("C++ names are whole, as c++filt gives them") {
  CHECK(demangle("_ZN1a3runIPFviEEEvT_") == "void a::run<void (*)(int)>(void (*)(int))");
  CHECK(demangle("_ZN12_GLOBAL__N_14workEv") == "(anonymous namespace)::work()");
  CHECK(demangle("_Z4worki.isra.0.cold") == "work(int) [clone .isra.0] [clone .cold]");
  CHECK(demangle("_Z4worki.llvm.1234567") == "work(int)");
}

TEST_CASE("other names are left as they are") {
  // Alone, `i` and `Pc` are the manglings of types.
  for (const char* name : {"", "i", "Pc", "work.part.0", "main.cold", "main.llvm.func1", "_Z", "_ZN3foo",
                           "_R", "_Read", "_RC0", "_RNvB_1a"}) {
    CHECK(demangle(name) == name);
  }
}

TEST_CASE("a symbol on which GCC 12's demangler never returns is left mangled") {
  CHECK(demangle("_Z1fIXsr1aDpE1bEEvv") == "_Z1fIXsr1aDpE1bEEvv");
  CHECK(demangle("_Z13SetOsrUrgencyv") == "SetOsrUrgency()");
}

TEST_CASE("a symbol that stands for a huge name is left mangled") {
  std::string type = "P<int, int>", name = "f(" + type;
  for (int count = 1; count < 11; count++) {
    type = "P<" + type + ", " + type + " >";
    name += ", " + type;
  }
  CHECK(demangle(doubling_symbol(11)) == name + ")");
  CHECK(demangle(doubling_symbol(36)) == doubling_symbol(36));

  // Each tuple holds the one inside it twice, the second time by its place in the symbol.
  std::string rust = "_RIC1f" + std::string(50, 'T') + "u";
  for (int place = 54; place > 4; place--) {
    rust += {'B', "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"[place - 1], '_', 'E'};
  }
  CHECK(demangle("_RIC1fTTuB5_EB4_EE") == "f::<(((), ()), ((), ()))>");
  for (std::string symbol :
       {rust + "E", "_RIC1f" + std::string(60000, 'R') + "uE", "_Z1f" + std::string(60000, 'P') + "i"}) {
    CHECK(demangle(symbol) == symbol);
  }
}

// The symbols are from rustc 1.95.
TEST_CASE("Rust's older names lose their hash and their escapes") {
  CHECK(demangle("_ZN4demo4main17h38e95565b6f46d0eE") == "demo::main");
  CHECK(demangle("_ZN4demo4main17h38e95565b6f46d0eE.llvm.42.cold") == "demo::main.cold");
  CHECK(demangle("_ZN4demo13gr$uf6$$udf$e17h614b58bd9165b0b9E") == "demo::größe");
  CHECK(demangle("_ZN4demo4main28_$u7b$$u7b$closure$u7d$$u7d$17h8979c8704cb20908E") ==
        "demo::main::{{closure}}");
  CHECK(demangle("_ZN57_$LT$$RF$$u5b$T$u3b$$u20$4$u5d$$u20$as$u20$demo..Step$GT$4step17ha7ef4aa711124d48E") ==
        "<&[T; 4] as demo::Step>::step");
}

// The names are llvm-cxxfilt's, but for the last, which it cannot read. That one is as its source has it.
TEST_CASE("Rust's v0 names are as in the source") {
  for (auto [symbol, name] :
       {std::pair{"_RNCNvCs2ndz2m94zur_4demo4mains_0B3_", "demo::main::{closure#1}"},
        {"_RNvCs2ndz2m94zur_4demou12_88j6et91wrcm", "demo::計算する"},
        {"_RNvCs2ndz2m94zur_4demou9gre_6ka8i", "demo::größe"},
        {"_RNvMs0_Cs2ndz2m94zur_4demoINtB5_4GridAhj4_E4sizeB5_", "<demo::Grid<[u8; 4]>>::size"},
        {"_RNvXs_Cs2ndz2m94zur_4demoRAlj4_NtB4_4Step4stepB4_", "<&[i32; 4] as demo::Step>::step"},
        {"_RNSNvYNCNvCs2ndz2m94zur_4demo4mains_0INtNtNtCsgEmfK2I1SDS_4core3ops8function6FnOnceuE9call_"
         "once6vtableB8_",
         "<demo::main::{closure#1} as core::ops::function::FnOnce<()>>::call_once::{shim:vtable#0}"},
        {"_RINvCs2ndz2m94zur_4demo1tTQStPeOuTdEEEB2_",
         "demo::t::<(&mut [u16], *const str, *mut (), (f64,))>"},
        {"_RINvCs2ndz2m94zur_4demo1tFG0_UKCRL1_hRL0_xERL1_hEB2_",
         "demo::t::<for<'a, 'b> unsafe extern \"C\" fn(&'a u8, &'b i64) -> &'a u8>"},
        {"_RINvCs2ndz2m94zur_4demo1tDG_INtNtNtCsgEmfK2I1SDS_4core3ops8function2FnTRL0_eEEp6OutputbEL_EB2_",
         "demo::t::<dyn for<'a> core::ops::function::Fn<(&'a str,), Output = bool>>"},
        {"_RINvCs2ndz2m94zur_4demo1cKln7_Kb1_Kca_Koffffffffffffffffffffffffffffffff_EB2_",
         "demo::c::<-7, true, '\\n', 0xffffffffffffffffffffffffffffffff>"},
        {"_RINvCs2ndz2m94zur_4demo1sKRe6122c3a9_KVNtB2_1PS1xh1_1yTb1_EEKVNtNtB2_1E1AUKVNtB10_1BTan1_EKABL_h2_"
         "EKRh3_EB2_",
         "demo::s::<\"a\\\"é\", {demo::P { x: 1, y: (true,) }}, {demo::E::A}, {demo::E::B(-1)}, {[1, 2]}, "
         "{&3}>"}}) {
    CHECK(demangle(symbol) == name);
  }
}

}  // namespace
}  // namespace isometer
