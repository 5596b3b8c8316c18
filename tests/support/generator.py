"""Seeded expressions that are mostly well typed, and ragged ads to evaluate them in."""

import random
import re

NAMES = {
    "number": ["Cpus", "Memory", "Load", "Disk"],
    "string": ["OpSys", "Site", "Sites"],
    "boolean": ["Idle", "Start", "HasGpu"],
    "list": ["Sizes", "Tags"],
    "ad": ["Gpu", "Gpu2"],
    "ads": ["Gpus"],
}
LITERALS = {
    "number": "0 1 2 3 7 64 1024 (-1) (-5) 0.0 0.5 2.5 (-1.5) 1e10 9223372036854775807 4294967296 1e308".split(),
    "string": [
        f'"{s}"'
        for s in ("", "a", "A", "b", "ab", "a,b", "B, c a", "12", "2.5", "8.10.1", "u@h", "é", "^a", "b$")
    ],
    "boolean": ["true", "false"],
    "list": ["{}", "{1, 2, 3}", '{"a", "B"}', "{2.5, undefined, 1}", '{"ab", 7}'],
    "ad": [
        "[Cpus = 2; Cap = 7.5]",
        "[Cap = 9; Cpus = 1]",
        "[Cap = Memory]",
        "[]",
        "[Cap = 6; Load = Gpu2.Cap; Gpus = {[Cap = Disk], [Cpus = parent.Cap]}]",
        "[Gpu = [Cap = Load + 1]; Wants = Cpus > 2]",
    ],
    "ads": ["{}", "{Gpu}", "{Gpu, Gpu2}", "{[Cap = 8; Cpus = 4], [Cap = 3; Cpus = 0]}"],
}
# N, S, B, L, A and D stand for the types above, in order, X for any, and R for one of `REFERENCES`.
FORMS = {
    "number": """N + N; N - N; N * N; N / N; N % N; -N; +N; ~N; N & N; N | N; N ^ N; N << N; N >> N; N >>> N;
        B * N; int(X); real(X); floor(N); ceiling(N); round(N); size(S); size(L); sum(L); avg(L); min(L); max(L);
        pow(N, 2); quantize(N, L); quantize(N, N); strcmp(S, S); stricmp(S, S); versioncmp(S, S); L[0]; L[N];
        stringListSize(S); stringListSum(S); (A).Cap; A["Cpus"]; D[0].Cap; countMatches(Cap > N, D);
        countMatches(MY.Wants, TARGET.Gpus); countMatches(Cap > 5, Gpus); sum(evalInEachContext(Cap + N, D));
        countMatches(R, D); countMatches(R, D) + N; countMatches(B, D); max(evalInEachContext(R, D)); (A).Gpu.Cap;
        getHours(relTime(N % 999999)); TARGET["Cpus"]; MY[strcat("Mem", "ory")]; eval("Cpus + 1")""",
    "string": """strcat(S, X); string(X); toUpper(S); toLower(S); substr(S, N); substr(S, N, N); join(S, L);
        split(S)[0]; splitUserName(S)[1]; regexps("(a)", S, "<\\\\1>"); replace(S, S, S); interval(N % 999999)""",
    "boolean": """N < N; N <= N; N > N; N >= N; N == N; N != N; S == S; S != S; S < S; S >= S; X =?= X; X =!= X;
        X =?= undefined; B && B; B || B; B && B && B; B || B && B; !B; N && B; isUndefined(X); isError(X);
        isString(X); isInteger(X); isReal(X); isBoolean(X); isList(X); isClassAd(X); bool(X); member(X, L);
        identicalMember(X, L); stringListMember(S, S); stringListIMember(S, S, ","); stringListsIntersect(S, S);
        stringListSubsetMatch(S, S); regexp(S, S); regexp("^a|B$", S, "i"); regexpMember(S, L); versionGE(S, S);
        countMatches(R, D) > 0 || B;
        anyCompare("<", L, N); allCompare("isnt", L, X); absTime(N % 999, 0) < absTime(N % 999, 0)""",
    "list": "{N, N}; {S, X}; split(S); split(S, S); (D).Cap; evalInEachContext(R, D); evalInEachContext(X, D)",
    "ad": "[Cap = N]; D[0]; [Gpu = A]; (A).Gpu",
    "ads": "{A}; {A, A}; (A).Gpus; {MY, TARGET}",
}
FORMS = {kind: [form.strip() for form in text.split(";")] for kind, text in FORMS.items()}
HOLES = dict(zip("NSBLAD", NAMES, strict=True))
HOLE = re.compile(r"\b[NSBLADXR]\b(?!\$)")
# The types to draw from where any will do, each as often as it should come up.
COMMON = ["number"] * 4 + ["boolean"] * 4 + ["string"] * 3 + ["list"]
# HTCondor sees no cycle that passes through one of these, and overflows its stack. We run to our limits.
BLIND_TO_CYCLES = re.compile(r'countMatches|evalInEachContext|\["|MY\[')
# The each-context functions look a name up before they evaluate it. It may be in either ad, a nested one, or none.
REFERENCES = """Wants Wants Cap Cap Cpus Idle Nobody MY.Wants MY.Wants TARGET.Wants MY.Cap TARGET.Cap Gpu Gpu.Cap
    Gpu.Wants Gpus.Cap Cpus.Cap Nobody.Cap .Cpus""".split()
WANTS = ["Cap > 5", "Cap >= Load && Cpus > 1", "true", "undefined"]


class Generator:
    """A seeded source of expressions and ads, as text. A `kind` is one of the types in `NAMES`.

    Unless `endless`, the only attribute that is `BLIND_TO_CYCLES` is `Rank`, which no other attribute names.
    """

    def __init__(self, seed, endless=False):
        self.random, self.endless = random.Random(seed), endless
        self.in_attribute = False

    def expression(self, kind=None, depth=3):
        """Return an expression of a type, or now and then of the wrong one, nested up to `depth` forms deep."""
        choice = self.random.choice
        # A computed list where ads are due crashes HTCondor.
        if kind is None or (self.random.random() < 0.02 and kind != "ads"):
            kind = choice(COMMON)
        if depth == 0 or self.random.random() < 0.15:
            return self.leaf(kind)
        hole = next(letter for letter, name in HOLES.items() if name == kind)
        generic = [f"B ? {hole} : {hole}", f"ifThenElse(B, {hole}, {hole})", f"{hole} ?: {hole}"]
        form = choice(generic if self.random.random() < 0.15 else FORMS[kind])
        return "(" + self.fill_holes(form, depth - 1) + ")"

    def fill_holes(self, form, depth):
        """Replace each capital letter of a form by an expression of the type that it stands for."""
        return HOLE.sub(
            lambda hole: (
                self.random.choice(REFERENCES)
                if hole[0] == "R"
                else self.expression(HOLES.get(hole[0]), depth)
            ),
            form,
        )

    def leaf(self, kind):
        """Return a name or a literal."""
        chance = self.random.random()
        if chance < 0.05 and kind == "number" and not self.in_attribute:
            return self.random.choice(["MY.Rank", "TARGET.Rank"])
        if chance < 0.55:
            name = self.random.choice(NAMES[kind])
            return self.random.choice(["", "", "MY.", "TARGET."]) + self.random.choice(
                [name, name, name.upper()]
            )
        return self.random.choice(["undefined", "error", "Nobody"]) if chance < 0.58 else self.literal(kind)

    def literal(self, kind):
        return self.random.choice(LITERALS[kind])

    def attribute_expression(self, kind):
        """Return a small expression for an attribute."""
        while BLIND_TO_CYCLES.search(source := self.expression(kind, 1)) and not self.endless:
            pass
        return source

    def ads(self, count):
        """Return ads in new syntax. As in a real pool, many share an expression, some with other literals."""
        self.in_attribute = True
        shared = {
            name: [self.attribute_expression(kind) for _ in range(2)]
            for kind in NAMES
            for name in NAMES[kind]
        }
        ranks = [self.expression("number", 2) for _ in range(3)]
        self.in_attribute = False
        with_expressions = set(self.random.sample(sorted(shared), 4))

        def value(kind, name):
            chance = self.random.random()
            if name in with_expressions and chance < 0.5:
                return (
                    self.random.choice(shared[name])
                    if chance < 0.25
                    else f"{shared[name][0]} ?: {self.literal(kind)}"
                )
            return self.literal(self.random.choice(COMMON) if chance > 0.95 else kind)

        def ad():
            present = [(k, name) for k in NAMES for name in NAMES[k] if self.random.random() < 0.85]
            wants = f"Wants = {self.random.choice(WANTS)}; " if self.random.random() < 0.8 else ""
            always = f"{wants}Rank = {self.random.choice(ranks)}"
            return (
                "[" + "; ".join([*(f"{name} = {value(kind, name)}" for kind, name in present), always]) + "]"
            )

        return [ad() for _ in range(count)]
