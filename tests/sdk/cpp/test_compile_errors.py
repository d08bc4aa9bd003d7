"""A mistake gives one error, in Weir's words, however much code follows it."""

import subprocess

import pytest

PRELUDE = """
#include <weir/weir.h>
struct Trade { std::string ticker; double price; };
WEIR_RECORD(Trade, ticker, price);
struct Plain { int id; };
struct Nested { Plain plain; };
WEIR_RECORD(Nested, plain);
"""
TRADES = 'job.ReadCsv<Trade>("t")'
MORE = """.Filter([](const auto& row) { return row.id > 0; }).KeyBy([](const auto& row) { return row.id; })
    .Window(weir::Counting(2)).Aggregate<weir::Count>().Print();"""
MISTAKES = {
    "map": (f"{TRADES}.Map([](int id) {{ return id; }}){MORE}", "the function of Map must take"),
    "undeclared": (f'job.ReadCsv<Plain>("t"){MORE}', "WEIR_RECORD"),
    "nested": (f"{TRADES}.Map([](const Trade&) {{ return Nested(); }}){MORE}", "also those inside it"),
    "unkeyed": (
        f"{TRADES}.Process<int>([](const Trade&, weir::KeyedContext<int, int>&) {{}}).Print();",
        "call KeyBy first",
    ),
    "state": (
        f"""{TRADES}.KeyBy(&Trade::ticker).Map([state = weir::ValueState<Plain>("s")](const Trade&) mutable {{
            return state.Edit().id; }}).Print();""",
        "WEIR_RECORD",
    ),
}


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_one_readable_error(prefix, compiler, mistake):
    code, words = MISTAKES[mistake]
    command = [compiler, "-std=c++20", "-fsyntax-only", f"-I{prefix}/include", '-DWEIR_SDK_VERSION=""', "-xc++", "-"]
    done = subprocess.run(command, input=f"{PRELUDE}WEIR_JOB(job) {{ {code} }}", capture_output=True, text=True)
    errors = [line for line in done.stderr.splitlines() if "error:" in line]
    assert len(errors) == 1 and "weir: " in errors[0] and words in errors[0], done.stderr[:6000]


def test_headers_need_only_the_standard_library(prefix):
    included = {
        line for path in prefix.rglob("*.h") for line in path.read_text().splitlines() if line.startswith("#inc")
    }
    assert '#include "weir/abi.h"' in included
    assert [line for line in included if not line.startswith('#include "weir/') and set(line) & set('./"')] == []
