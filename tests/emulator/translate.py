"""Translating a module of PTX, as NVVM writes it, into C for `runtime.c`."""

import re

from tests.emulator.instructions import Instruction, Names, c_name, width_of

OFFSET_BITS = 36
MODULE_AREA = 3

TOKEN = re.compile(
    r"""\s*(?:
        (?P<header>\.(?:version|target|address_size)[^\n]*)
      | (?P<brace>[{}])
      | (?P<label>[\w$]+):
      | (?P<function>(?:\.\w+\s+)?\.(?:func|entry)[^{;]*;?)
      | (?P<directive>\.[^;]+);
      | (?P<instruction>[^;]+);
    )""",
    re.VERBOSE,
)
FUNCTION = re.compile(r"\.(func|entry)\s*(\([^)]*\))?\s*([\w$]+)\s*(\([^)]*\))?")
PARAMETER = re.compile(r"([\w$]+)(?:\[\d+\])?\s*[,)]")
VARIABLE = re.compile(
    r"\.(shared|local|param|global|const)\s+(?:\.align (\d+)\s+)?\.(\w+)\s+([\w$]+)"
    r"(?:\[(\d+)\])?\s*(?:=\s*\{?([^}]*))?"
)
INSTRUCTION = re.compile(r"(?:@(\S+) )?([\w.:]+) ?(.*)")
OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^, ]+")
ENDS_A_BLOCK = ("bra", "ret", "call", "bar", "shfl", "redux")


class Translation:
    """A module's C, which grows a statement at a time."""

    def __init__(self):
        self.code, self.names, self.line = ['#include "runtime.h"'], Names(), 1
        self.memory = {"shared": bytearray(), "local": bytearray(), "global": bytearray()}
        self.entry = ""
        self.uncounted = 0  # instructions since the last that added to `executed`

    def count(self):
        if self.uncounted:
            self.code.append(f"executed += {self.uncounted};")
        self.uncounted = 0

    def header(self, text):
        pass

    def brace(self, text):
        self.count()
        self.code.append(text)

    def label(self, text):
        self.count()
        self.code.append(f"{c_name(text)}:;")

    def function(self, text):
        """Begin or declare a function. Its result and its parameters are passed by address."""
        kind, result, name, given = FUNCTION.search(text).groups("")
        parameters = [f"u8 *{c_name(each)}" for each in PARAMETER.findall(result + given)]
        end = ";" if text.endswith(";") else ""
        self.code.append(f"void {c_name(name)}({', '.join(parameters)}){end}")
        if kind == "entry":
            arguments = (f"(u8 *)&arguments[{index}]" for index in range(len(parameters)))
            self.entry = f"{c_name(name)}({', '.join(arguments)});"

    def directive(self, text):
        if text.startswith(".reg"):
            for name, count in re.findall(r"([%\w$]+)(?:<(\d+)>)?", text.split(None, 2)[2]):
                self.names.families.update([name] if count else [])
                self.code.append(f"Register {c_name(name)}{count and f'[{count}]'};")
        elif not text.startswith(".pragma"):
            self.variable(*VARIABLE.search(text).groups())

    def variable(self, space, alignment, kind, name, count, initial):
        """Give a variable its place. No function is recursive, so a local one has a fixed place."""
        size = width_of(kind) // 8
        total = size * int(count or 1)
        if space == "param":
            self.code.append(f"_Alignas(16) u8 {c_name(name)}[{total}];")
            return
        memory = self.memory.get(space, self.memory["global"])
        memory += bytes(-len(memory) % int(alignment or size))
        start = 0 if space in ("shared", "local") else MODULE_AREA << OFFSET_BITS
        self.names.variables[name] = start + len(memory)
        values = [self.constant(each.strip()) for each in initial.split(",")] if initial else []
        content = b"".join((value % 256**size).to_bytes(size, "little") for value in values)
        memory += content.ljust(total, b"\0")

    def constant(self, text):
        """Return an initial value: a number, a variable's address, or one byte of an address."""
        if byte := re.fullmatch(r"0xFF(0*)\((.*)\)", text):
            return self.constant(byte[2]) >> 4 * len(byte[1])
        if address := re.fullmatch(r"(?:generic\()?([A-Za-z_$][\w$]*)\)?(?:\+(\d+))?", text):
            return self.names.variables[address[1]] + int(address[2] or 0)
        return int(text[2:], 16) if text.startswith(("0f", "0d")) else int(text, 0)

    def instruction(self, text):
        guard, opcode, operands = INSTRUCTION.fullmatch(" ".join(text.split())).groups()
        instruction = Instruction(opcode, OPERAND.findall(operands), self.line, self.names)
        self.uncounted += 1
        if instruction.name in ENDS_A_BLOCK:
            self.count()
        code = instruction.in_c()
        self.code.append(f"if ({self.names.value(guard, 'pred')}) {{{code}}}" if guard else code)

    def finished(self):
        shared, local, module = self.memory.values()
        ending = [
            f"const u64 shared_bytes = {len(shared)}, local_bytes = {len(local)};",
            f"const u64 module_bytes = {len(module)};",
            f"_Alignas(16) u8 module_data[] = {{{', '.join(map(str, module or [0]))}}};",
            f"void enter_kernel(u64 *arguments) {{ {self.entry} }}",
        ]
        return "\n".join([*self.code, *ending, ""])


def translate(ptx):
    """Return the C for a module that has one kernel."""
    text, at, translation = re.sub(r"//[^\n]*", "", ptx).rstrip(), 0, Translation()
    while at < len(text):
        token = TOKEN.match(text, at)
        translation.line += text.count("\n", at, token.end())
        getattr(translation, token.lastgroup)(token[token.lastgroup])
        at = token.end()
    return translation.finished()
