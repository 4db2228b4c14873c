"""Running a program's statements, which leaves its quantum steps."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from openqasm3 import ast

from blocks.circuits.block import Qubits
from blocks.interop.qasm3 import library, numbers, qiskit_dialect, variables
from blocks.interop.qasm3.gates import steps_of_call
from blocks.interop.qasm3.memory import Memory
from blocks.interop.qasm3.powers import MOST_STEPS
from blocks.interop.qasm3.registers import Bit, Register, Undecided
from blocks.interop.qasm3.scope import Scope, Variable
from blocks.interop.qasm3.steps import Branch, Step, as_one_call
from blocks.interop.qasm3.syntax import LineError, line_of, located, parse, unsupported
from blocks.interop.qiskit_names import qiskit
from blocks.interop.text_files import read_text

# These read all their expressions before they do anything, so they can start again for each outcome of a bit.
_BRANCHING = (
    ast.BranchingStatement,
    ast.SwitchStatement,
    ast.ForInLoop,
    ast.QuantumGate,
    ast.QuantumPhase,
    ast.QuantumReset,
)
_MOST_BRANCHES = 4096


def read(text: str, folder: Path, origin: str) -> Any:
    """The Qiskit circuit of a program, whose includes lie in `folder`."""
    program = _Program(folder)
    try:
        with contextlib.suppress(_End):
            program.run(parse(text), Scope.outermost())
        return program.memory.circuit_of(program.steps)
    except LineError as error:
        raise ValueError(f"{origin}, {error}") from None
    except RecursionError:
        raise ValueError(f"{origin} has an expression, a condition or a gate that is nested too deeply") from None


class _Jump(Exception):
    """A statement that leaves its block."""


class _Break(_Jump):
    pass


class _Continue(_Jump):
    pass


class _End(_Jump):
    pass


_JUMPS = {ast.BreakStatement: _Break, ast.ContinueStatement: _Continue, ast.EndStatement: _End}


class _Program:
    def __init__(self, folder: Path) -> None:
        self.folder, self.including = folder, list[Path]()
        self.memory, self.gates = Memory(), {"U": library.U}
        self.steps: list[Any] = []
        self.expanding: dict[str, bool] = {}  # each gate that is being expanded, and whether it has Qiskit's phases
        # How many outcomes are assumed at this point, and how many branches the outermost has led to.
        self.depth = self.branches = 0
        self.work = 0

    def run(self, statements: Iterable[Any], scope: Scope) -> None:
        for node in statements:
            with located(node):
                self.count(1)
                try:
                    self.statement(node, scope)
                    continue
                except Undecided as undecided:
                    bit = undecided.bit
                self.branch(bit, node, scope)

    def count(self, work: int) -> None:
        self.work += work
        if self.work > 2 * MOST_STEPS:  # A gate counts as a statement and as a step.
            raise ValueError(f"the program unrolls to more than {MOST_STEPS:,} gates or turns of a loop")

    def steps_of(self, statements: Iterable[Any], scope: Scope) -> list[Any]:
        outer, self.steps = self.steps, []
        try:
            self.run(statements, scope)
            return self.steps
        finally:
            self.steps = outer

    def branch(self, bit: Bit, node: Any, scope: Scope) -> None:
        """Runs a statement that reads an outcome once for each value of it."""
        if not isinstance(node, _BRANCHING):
            subject = "a `while` loop" if isinstance(node, ast.WhileLoop) else "a variable or an operand here"
            raise ValueError(f"{subject} cannot depend on a measurement: test its bits with `if`")
        self.branches = self.branches + 1 if self.depth else 1
        if self.branches > _MOST_BRANCHES:
            raise ValueError(f"this depends on measurements in more than {_MOST_BRANCHES} ways")
        self.depth += 1
        bodies = []
        for bit.value in (0, 1):
            try:
                bodies.append(self.steps_of([node], scope))
            except _Jump:
                raise ValueError("`break`, `continue` and `end` cannot depend on a measurement") from None
        self.depth, bit.value = self.depth - 1, None
        if any(bodies):
            self.steps.append(Branch(bit.place, *bodies))

    def statement(self, node: Any, scope: Scope) -> None:
        match node:
            case ast.QuantumGate():
                self.call(node.name.name, self.gate(node.name.name), node.arguments, node, scope)
            case ast.QuantumPhase():
                self.call("gphase", library.GPHASE, [node.argument], node, scope)
            case ast.QuantumGateDefinition():
                self.define(node.name.name, self.definition(node, scope.for_gate()))
            case ast.Include():
                self.include(node.filename, scope)
            case ast.QubitDeclaration():
                size = scope.size(node.size, least=0)
                scope.declare(node.qubit.name, Variable(self.memory.qubits(node.qubit.name, size)))
            case ast.ClassicalDeclaration() | ast.ConstantDeclaration() | ast.IODeclaration():
                scope.declare(node.identifier.name, variables.declared(node, scope, self.memory, self.depth))
                if isinstance(start := getattr(node, "init_expression", None), ast.QuantumMeasurement):
                    self.measure(start, scope.register(node.identifier, "bit"), scope)
            case ast.AliasStatement():
                if not isinstance(register := scope.item(node.value), Register):
                    raise ValueError("`let` names qubits or bits")
                scope.declare(node.target.name, Variable(register))
            case ast.ClassicalAssignment():
                variables.assign(node, scope, self.depth)
            case ast.QuantumMeasurementStatement():
                self.measure(node.measure, scope.register(node.target, "bit") if node.target else None, scope)
            case ast.QuantumReset():
                self.steps += [Step(qiskit("circuit").Reset(), (q,)) for q in self.qubits(node.qubits, scope).members]
            case ast.QuantumBarrier() | ast.DelayInstruction():
                qubits = tuple(dict.fromkeys(q for each in node.qubits for q in self.qubits(each, scope).members))
                if isinstance(node, ast.QuantumBarrier) and not scope.is_in_gate:
                    qubits = qubits or tuple(range(self.memory.circuit.num_qubits))
                    self.steps += [Step(qiskit("circuit").Barrier(len(qubits)), qubits)] if qubits else []
            case ast.Box():
                self.run(node.body, scope.inner())
            case ast.CompoundStatement():
                self.run(node.statements, scope.inner())
            case ast.BranchingStatement():
                self.run(node.if_block if scope.holds(node.condition) else node.else_block, scope.inner())
            case ast.SwitchStatement():
                value = numbers.integer(scope.value(node.target), "the value of a `switch`")
                found = (body for labels, body in node.cases if value in map(scope.value, labels))
                self.run(filter(None, [next(found, node.default)]), scope)
            case ast.ForInLoop():
                self.loop(node.block, self.turns(node, scope))
            case ast.WhileLoop():
                self.loop(node.block, (scope.inner() for _ in iter(lambda: scope.holds(node.while_condition), False)))
            case _ if type(node) in _JUMPS:
                raise _JUMPS[type(node)]
            case ast.ExpressionStatement():
                raise ValueError("an expression by itself does nothing: a gate needs its qubits")
            case _:
                raise unsupported(node)

    def qubits(self, node: Any, scope: Scope) -> Register:
        if isinstance(node, ast.Identifier) and node.name.startswith("$") and not scope.is_in_gate:
            return self.memory.physical_qubit(node.name)
        return scope.register(node, "qubit")

    def gate(self, name: str) -> library.Definition:
        if name not in self.gates:
            hint = ': add `include "stdgates.inc";`' * (name in library.STANDARD)
            raise ValueError(f"the gate '{name}' is not defined{hint}")
        is_built_in = self.gates[name] in (library.U, library.STANDARD.get(name))
        if is_built_in and next(reversed(self.expanding.values()), False):
            return qiskit_dialect.GATES.get(name, self.gates[name])
        return self.gates[name]

    def call(self, name: str, gate: library.Definition, arguments: Sequence[Any], node: Any, scope: Scope) -> None:
        operands = [self.qubits(operand, scope) for operand in node.qubits]
        try:
            steps = list(steps_of_call(name, gate, arguments, node.modifiers, operands, scope))
        except LineError as error:  # It is in the gate's body.
            raise LineError(f"{error}, in '{name}' as called on line {line_of(node)}") from None
        self.count(len(steps))
        self.steps += steps

    def define(self, name: str, gate: library.Definition) -> None:
        if self.gates.setdefault(name, gate) is not gate:
            raise ValueError(f"the gate '{name}' is already defined")

    def definition(self, node: ast.QuantumGateDefinition, outer: Scope) -> library.Definition:
        def steps(angles: Sequence[Any], qubits: Qubits) -> list[Step]:
            if node.name.name in self.expanding:
                raise ValueError(f"the gate '{node.name.name}' calls itself")
            scope, values = outer.inner(), [*angles, *(Register("qubit", [qubit], True) for qubit in qubits)]
            for name, value in zip([*node.arguments, *node.qubits], values):
                scope.declare(name.name, Variable(value))
            self.expanding[node.name.name] = qiskit_dialect.has_qiskits_phases(node)
            body = self.steps_of(node.body, scope)
            self.expanding.popitem()
            self.work -= len(body)  # The call counts them.
            return as_one_call(body)

        return library.Definition(len(node.arguments), len(node.qubits), steps)

    def include(self, name: str, scope: Scope) -> None:
        if name == "stdgates.inc":
            for gate_name, gate in library.STANDARD.items():
                self.define(gate_name, gate)
            return
        if not (file := (self.folder / name).resolve()).is_file():
            raise ValueError(f'there is no file {name!r} to include: the standard gates are in "stdgates.inc"')
        if file in self.including:
            raise ValueError(f"{name} includes itself")
        self.including.append(file)
        try:
            self.run(parse(read_text(file)), scope)
        except LineError as error:
            raise ValueError(f"in {name}, {error}") from None
        self.including.pop()

    def measure(self, node: Any, bits: Register | None, scope: Scope) -> None:
        if not isinstance(node, ast.QuantumMeasurement):
            raise unsupported(node)
        if self.depth:
            raise ValueError("a measurement cannot depend on another, since its outcome might then not exist")
        qubits = self.qubits(node.qubit, scope).members
        targets = bits.members if bits else [self.memory.bits("", None, 0).members[0] for _ in qubits]
        if len(targets) != len(qubits):
            raise ValueError(f"a measurement needs a bit for each qubit, but has {len(targets)} for {len(qubits)}")
        for qubit, bit in zip(qubits, targets):
            bit.value = None
            self.steps.append(Step(qiskit("circuit").Measure(), (qubit,), bits=(bit.place,)))

    def turns(self, node: ast.ForInLoop, scope: Scope) -> Iterable[Scope]:
        """The scope of each turn of a `for`, with its counter."""
        values: Iterable[Any]
        if isinstance(over := node.set_declaration, ast.RangeDefinition):
            values = scope.range(over).values()
        elif isinstance(over, ast.DiscreteSet):
            values = [scope.value(each) for each in over.values]
        else:
            word = scope.register(over, "bit").word()
            values = [word >> place & 1 for place in range(word.width)]
        kind = qiskit_dialect.counter_type(node)
        for value in values:
            inner = scope.inner()
            inner.declare(node.identifier.name, Variable(scope.converted(kind, value), kind, False, self.depth))
            yield inner

    def loop(self, body: Sequence[Any], turns: Iterable[Scope]) -> None:
        with contextlib.suppress(_Break):
            for scope in turns:
                self.count(2)
                with contextlib.suppress(_Continue):
                    self.run(body, scope)
