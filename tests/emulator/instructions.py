"""The C statement for each PTX instruction. Any that is not listed here is refused."""

import re
from dataclasses import dataclass, field

TYPE = re.compile(r"[subf](8|16|32|64)|pred")
SPACES = {"global": "GLOBAL", "const": "GLOBAL", "shared": "SHARED", "local": "LOCAL"}
SPECIAL_REGISTERS = {
    "%tid.x": "thread_index",
    "%ntid.x": "block_threads",
    "%ctaid.x": "block_index",
    "%globaltimer": "nanoseconds()",
}

# In these templates {a}, {b} and {c} are the operands, read as the instruction's type. {B}, {C} and
# {D} are read as u32, as counts of bits are. {long} is a type of twice the {width}.
INTEGER = {
    "add": "{a} + {b}",
    "sub": "{a} - {b}",
    "mul.lo": "{a} * {b}",
    "mad.lo": "{a} * {b} + {c}",
    "mul.hi": "({long}){a} * {b} >> {width}",
    "div": "{a} / divisor({b}, {line})",
    "rem": "{a} % divisor({b}, {line})",
    "neg": "-{a}",
    "abs": "{a} < 0 ? -{a} : {a}",
    "min": "{a} < {b} ? {a} : {b}",
    "max": "{a} > {b} ? {a} : {b}",
    "and": "{a} & {b}",
    "or": "{a} | {b}",
    "xor": "{a} ^ {b}",
    "not": "~{a}",
    "shl": "{B} < {width} ? {a} << {B} : 0",
    "shr": "{B} < {width} ? {a} >> {B} : -({a} < 0)",
    "shf.l.wrap": "((u64){b} << 32 | {a}) << {C} % 32 >> 32",
    "shf.r.wrap": "((u64){b} << 32 | {a}) >> {C} % 32",
    "brev": "reverse_bits({a}, {width})",
    "bfe": "{C} ? ({sign}64)extract_bits({a}, {B}, {C}) >> (64 - {C}) : 0",
    "bfi": "insert_bits({a}, {b}, {C}, {D})",
    "prmt": "permute_bytes({a}, {b}, {c})",
    "shfl.sync.bfly": "shuffle_xor({a}, {B}, {C}, {D}, {line})",
}
COUNTS = {  # these give a u32
    "popc": "__builtin_popcountll({a})",
    "clz": "{a} ? __builtin_clzll({a}) - (64 - {width}) : {width}",
}
WIDENING = {"mul.wide": "({long}){a} * {b}", "mad.wide": "({long}){a} * {b} + {long_c}"}
FLOAT = {  # only those that round as C does
    "add.rn": "{a} + {b}",
    "sub.rn": "{a} - {b}",
    "mul.rn": "{a} * {b}",
    "div.rn": "{a} / {b}",
    "rcp.rn": "1 / {a}",
    "sqrt.rn": "__builtin_sqrt({a})",
    "neg": "-{a}",
    "abs": "__builtin_fabs({a})",
    "min": "__builtin_fmin({a}, {b})",
    "max": "__builtin_fmax({a}, {b})",
    "copysign": "__builtin_copysign({b}, {a})",
}
PREDICATE = {"and": "{a} & {b}", "or": "{a} | {b}", "xor": "{a} ^ {b}", "not": "!{a}"}
COMPARISONS = {
    "eq": "{a} == {b}",
    "ne": "{a} < {b} || {a} > {b}",
    "lt": "{a} < {b}",
    "le": "{a} <= {b}",
    "gt": "{a} > {b}",
    "ge": "{a} >= {b}",
    # These are true if an operand is NaN.
    "equ": "!({a} < {b} || {a} > {b})",
    "neu": "{a} != {b}",
    "ltu": "!({a} >= {b})",
    "leu": "!({a} > {b})",
    "gtu": "!({a} <= {b})",
    "geu": "!({a} < {b})",
    "nan": "__builtin_isunordered({a}, {b})",
    "num": "!__builtin_isunordered({a}, {b})",
}
ROUNDINGS = {"rzi": "trunc", "rmi": "floor", "rpi": "ceil", "rni": "rint"}


def c_name(name):
    return re.sub(r"\W", "_", name)


def width_of(kind):
    return 8 if kind == "pred" else int(kind[1:])


def bits_of(kind):
    """Return the type that copies a value's bits unchanged."""
    return kind if kind == "pred" else f"u{width_of(kind)}"


def elements(operand):
    """Return the parts of a vector such as {%r1, %r2}, or the operand alone."""
    return [part.strip() for part in operand.strip("{}").split(",")]


@dataclass
class Names:
    """What the names in a module stand for."""

    families: set[str] = field(default_factory=set)  # of numbered registers, such as %rd
    variables: dict[str, int] = field(default_factory=dict)  # their addresses

    def register(self, name):
        family = name.rstrip("0123456789")
        if family in self.families and family != name:
            return f"{c_name(family)}[{name.removeprefix(family)}]"
        return c_name(name)

    def value(self, operand, kind):
        """Return an operand as a C expression of this type."""
        if re.match("0[fd]", operand):
            return f"(Register){{.u64 = 0x{operand[2:]}}}.{kind}"
        if re.match(r"-?\d", operand):
            return f"({kind}){operand.rstrip('U')}ULL" if kind != "pred" else f"!!{operand}"
        if operand in self.variables:
            return f"({kind}){self.variables[operand]}ULL"
        if operand in SPECIAL_REGISTERS:
            return f"({kind}){SPECIAL_REGISTERS[operand]}"
        if operand.startswith("!"):
            return "!" + self.value(operand[1:], kind)
        return f"{self.register(operand)}.{kind}"


class Instruction:
    """One instruction, such as `add.s64 %rd1, %rd2, 8`. Its first operand is usually the result."""

    def __init__(self, opcode, operands, line, names):
        parts = opcode.split(".")
        self.opcode, self.operands, self.line, self.names = opcode, operands, line, names
        self.types = [part.replace("b", "u") for part in parts if TYPE.fullmatch(part)]
        self.name, *self.modifiers = (part for part in parts if not TYPE.fullmatch(part))
        self.kind = self.types[-1] if self.types else None

    def in_c(self):
        return getattr(self, f"on_{self.name}", self.arithmetic)()

    def refuse(self):
        raise NotImplementedError(f"line {self.line}: the emulator has no {self.opcode}")

    def allow(self, *modifiers):
        if not set(self.modifiers) <= set(modifiers):
            self.refuse()

    def read(self, index, kind=None):
        return self.names.value(self.operands[index], kind or self.kind)

    def assign(self, value, kind=None, target=None):
        target = target or self.operands[0]
        if target == "_":
            return f"{value};"
        return f"{self.names.register(target)}.{kind or self.kind} = {value};"

    def assign_extended(self, value, kind, target=None):
        """Assign an integer to a register that may be wider than its type."""
        return self.assign(f"({kind})({value})", "u64", target)

    def filled(self, template):
        sign, width = self.kind[0], width_of(self.kind)
        values = {"sign": sign, "width": width, "long": f"{sign}{2 * width}", "line": self.line}
        for index, letter in zip(range(1, len(self.operands)), "abcd", strict=False):
            values |= {letter: self.read(index), letter.upper(): self.read(index, "u32")}
            values[f"long_{letter}"] = self.read(index, values["long"])
        return template.format_map(values)

    def arithmetic(self):
        key = ".".join([self.name, *self.modifiers])
        if not self.kind:
            self.refuse()
        if key in COUNTS:
            return self.assign(self.filled(COUNTS[key]), "u32")
        if key in WIDENING:
            return self.assign(self.filled(WIDENING[key]), self.filled("{long}"))
        table = {"f": FLOAT, "p": PREDICATE}.get(self.kind[0], INTEGER)
        result, _, is_valid = self.operands[0].partition("|")  # a shuffle has both
        code = self.assign(self.filled(table.get(key) or self.refuse()), target=result)
        return code + (self.assign("1", "pred", is_valid) if is_valid else "")

    def on_setp(self):
        if len(self.operands) != 3 or self.modifiers[0] not in COMPARISONS:
            self.refuse()
        return self.assign(self.filled(COMPARISONS[self.modifiers[0]]), "pred")

    def on_selp(self):
        kind = bits_of(self.kind)
        choice = f"{self.read(3, 'pred')} ? {self.read(1, kind)} : {self.read(2, kind)}"
        return self.assign(choice, kind)

    def on_mov(self):
        targets, sources = map(elements, self.operands)
        kind, width = bits_of(self.kind), width_of(self.kind) // (len(targets) * len(sources))
        if len(sources) > 1:
            parts = (self.names.value(source, f"u{width}") for source in sources)
            shifted = (f"(u64){part} << {width * place}" for place, part in enumerate(parts))
            return self.assign(" | ".join(shifted), kind)
        if len(targets) > 1:
            return "".join(
                self.assign(f"{self.read(1, kind)} >> {width * place}", f"u{width}", target)
                for place, target in enumerate(targets)
            )
        return self.assign(self.read(1, kind), kind)

    def on_cvt(self):
        self.allow("rn", *ROUNDINGS)
        (to, source), value = self.types, self.read(1)
        for rounding in ROUNDINGS.keys() & self.modifiers:
            value = f"__builtin_{ROUNDINGS[rounding]}({value})"
        if to[0] == "f":
            return self.assign(value, to)
        if source[0] == "f":
            top = f"((s128)1 << {width_of(to) - 1})"
            bounds = f"-{top}, {top} - 1" if to[0] == "s" else f"0, 2 * {top} - 1"
            if_nan = top if 64 in (width_of(to), width_of(source)) else 0
            value = f"saturate({value}, {bounds}, {if_nan})"
        return self.assign_extended(value, to)

    # Memory

    @property
    def space(self):
        return next((SPACES[each] for each in self.modifiers if each in SPACES), "GENERIC")

    def address(self, operand):
        base, _, offset = operand.strip("[]").partition("+")
        is_parameter = "param" in self.modifiers
        return f"{c_name(base) if is_parameter else self.names.value(base, 'u64')} + {offset or 0}"

    def each_element(self, place, vector, access):
        """Return the accesses of a load or a store. `access` makes that of one element."""
        self.allow("param", "nc", "volatile", "v2", "v4", *SPACES)
        address, size, parts = self.address(place), width_of(self.kind) // 8, elements(vector)
        if len(parts) == 1:
            return access(parts[0], address, size)
        if "param" in self.modifiers:
            first = f"u8 *first = {address};"
        else:
            first = f"u64 first = {address};"
            first += f"check_alignment(first, {size * len(parts)}, {self.line});"
        accesses = (access(part, f"first + {size * at}", size) for at, part in enumerate(parts))
        return "{" + first + "".join(accesses) + "}"

    def on_ld(self):
        kind = self.kind.replace("f", "u")

        def load(target, address, size):
            if "param" in self.modifiers:
                return self.assign_extended(f"*({kind} *)({address})", kind, target)
            value = f"load({self.space}, {address}, {size}, {self.line})"
            return self.assign_extended(value, kind, target)

        return self.each_element(self.operands[1], self.operands[0], load)

    def on_st(self):
        kind = bits_of(self.kind)

        def store(source, address, size):
            value = self.names.value(source, kind)
            if "param" in self.modifiers:
                return f"*({kind} *)({address}) = {value};"
            return f"store({self.space}, {address}, {size}, {value}, {self.line});"

        return self.each_element(*self.operands, store)

    def on_atom(self):
        self.allow("add", *SPACES)
        if self.kind[0] == "f":
            self.refuse()
        place = f"{self.space}, {self.address(self.operands[1])}, {width_of(self.kind) // 8}"
        return self.assign(f"atomic_add({place}, {self.read(2)}, {self.line})")

    def on_cvta(self):
        start = "0" if self.space == "GLOBAL" else f"START_OF({self.space}_AREA)"
        return self.assign(f"{self.read(1)} {'-' if 'to' in self.modifiers else '+'} {start}")

    def on_prefetch(self):
        return ";"

    # Control

    def on_bra(self):
        return f"goto {c_name(self.operands[0])};"

    def on_call(self):
        (function,) = (each for each in self.operands if not each.startswith("("))
        lists = (each for each in self.operands if each.startswith("("))
        parameters = re.findall(r"[\w$]+", " ".join(lists))
        return f"{c_name(function)}({', '.join(map(c_name, parameters))});"

    def on_ret(self):
        return "return;"

    def on_trap(self):
        return f"trap({self.line});"

    def on_bar(self):
        self.allow("sync")
        return f"barrier({self.line});" if self.operands == ["0"] else self.refuse()

    def on_redux(self):
        if self.opcode != "redux.sync.max.s32":
            self.refuse()
        return self.assign(self.filled("warp_max({a}, {B}, {line})"))
