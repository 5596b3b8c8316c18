"""Record HTCondor's answers into the files beside this one: `python -m tests.classad.conformance.record`.

`operators.txt` and `functions.txt` are grids. A line gives a template, then its results for each value of
the hole `□`, in the order of `VALUES`. The other files have one `expression ==> result` to a line, and keep
their expressions when they are recorded again.
"""

from pathlib import Path

from classad.builtins import BUILTINS
from tests.support.oracle import classad2, their_value

HERE = Path(__file__).parent
ARROW, BAR, HOLE = "  ==>  ", " ¦ ", "□"
REFUSED = "syntax error"
MY = """[a = 1; b = a + x; s = "q"; l = {[a = 5; k = a + z], [c = 2], 7}; g1 = [cap = 8; n = a];
    g2 = [cap = 3]; gs = {g1, g2}; req = cap > 5; req2 = cap > a && TARGET.z == 9; e = error;
    u = TARGET.foo + MY.bar + baz + a + b; loop = loop ?: 4; ping = pong + 1; pong = isUndefined(ping)]"""
TARGET = "[z = 9; t1 = [cap = 9]; ts = {t1, [cap = 1]}; a = 7; r = cap > a; back = TARGET.a + a]"
VALUES = (
    *("undefined", "error", "true", "false", "0", "3", "(-7)", "2.5", "0.0", '""', '"a"', '"A, b"', '"3"'),
    *("{}", '{1, 2.5}', '{"a", undefined}', "[q = 1]", "absTime(86461, 3600)", "relTime(61)"),
)  # fmt: skip
BINARY = ("+ - * / % < <= > >= == != =?= =!= & | ^ << >> >>> && || ?:").split()
# The functions that read the clock, the zone or the host are in times.txt, or have tests of their own.
UNREPEATABLE = {"time", "currenttime", "daytime", "timezoneoffset", "random", "userhome"}
# Arguments that a function accepts, to stand beside the hole. The other functions get strings.
PLAUSIBLE = {
    "substr": ('"abcdef"', "1", "2"),
    "anycompare": ('"<"', "{1, 5}", "3"),
    "allcompare": ('"<"', "{1, 2}", "3"),
    "member": ('"a"', '{3, "A"}'),
    "identicalmember": ('"a"', '{3, "a", undefined}'),
    "regexpmember": ('"a"', '{"b", "A"}', '"i"'),
    "quantize": ("7", "3"),
    "pow": ("3", "3"),
    "ifthenelse": ("true", "1", "2"),
    "abstime": ("5", "60"),
    "formattime": ("absTime(5, 60)", '"%H:%M"'),
    "listtoargs": ('{"a"}', "2"),
    "argstolist": ('"a b"', "2"),
    "countmatches": ("cap > 5", "gs"),
    "evalineachcontext": ("cap + 1", "gs"),
    "unresolved": ("u", '"a"'),
    "mergeenvironment": ('"A=1"', '"B=2"'),
}


def operator_templates():
    yield from (f"{op}□" for op in "+-!~")
    yield "□ ? 1 : 2"
    yield "(□).q"
    for left in VALUES:
        yield from (f"{left} {op} □" for op in BINARY)
        yield f"({left})[□]"


def function_templates():
    """Yield calls of each function with up to four arguments, and with the hole in each position."""
    for key, function in sorted(BUILTINS.items()):
        if key in UNREPEATABLE:
            continue
        usual = (*PLAUSIBLE.get(key, ()), '"a"', '"b,a"', '","', '"i"', '"a"')
        for count in range(1, min(function.arity.stop, 4) + 1):
            # One template is enough to show that a number of arguments is wrong.
            for hole in range(count if count in function.arity else 1):
                yield f"{function.name}({', '.join(HOLE if i == hole else usual[i] for i in range(count))})"


def fill_hole(template, value):
    return template.replace(HOLE, value)


def cases(path):
    """Yield each expression of a file with its recorded result."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if ARROW in line:
            source, results = line.split(ARROW)
            if BAR in results:
                yield from zip((fill_hole(source, v) for v in VALUES), results.split(BAR), strict=True)
            else:
                yield source, results


def main():
    oracle = classad2()
    my, target = oracle.ClassAd(MY), oracle.ClassAd(TARGET)

    def answer(source):
        try:
            return their_value(oracle, source, my, target)
        except oracle.ClassAdException:
            return REFUSED

    for name, templates in {"operators": operator_templates(), "functions": function_templates()}.items():
        lines = [t + ARROW + BAR.join(answer(fill_hole(t, value)) for value in VALUES) for t in templates]
        (HERE / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    for path in set(HERE.glob("*.txt")) - {HERE / "operators.txt", HERE / "functions.txt"}:
        sources = [line.split(ARROW)[0] for line in path.read_text(encoding="utf-8").splitlines()]
        lines = [s + ARROW + answer(s) if s and s[0] != "#" else s for s in sources]
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
