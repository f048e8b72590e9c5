"""What passes may ask of a machine. Search never knows a CPU, and a target never knows the search."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import add
from typing import Literal, NamedTuple

from lanewise.ir.function import Instruction
from lanewise.ir.types import Type, VectorType

# What is known of a binary operation's right operand, or of a funnel shift's amount.
Operand = Literal["variable", "uniform", "constant", "uniform-constant", "power-of-two"]


class Cost(NamedTuple):
    uops: float
    throughput: float  # cycles between independent repeats
    latency: float  # cycles from operands to result
    weight: float  # what passes add up and compare: micro-ops, with long operations weighted by throughput

    def then(self, other: Cost) -> Cost:
        """This, and `other` on its result."""
        return Cost(*map(add, self, other))

    def times(self, count: float) -> Cost:
        """`count` independent repeats."""
        return Cost(self.uops * count, self.throughput * count, self.latency if count else 0, self.weight * count)


FREE = Cost(0, 0, 0, 0)


class AddressMode(NamedTuple):
    """[global] + [base register] + scale * index register + offset."""

    has_global: bool = False
    has_base: bool = True
    scale: int = 0
    offset: int = 0


class Target(ABC):
    """Prices are for any type: one that is too wide, too narrow or of odd length pays for its legalisation.

    A simple scalar add weighs 1.
    """

    name: str  # of the cost table
    architecture: str  # x86, aarch64, amdgpu, nvptx or generic
    features: frozenset[str]  # in LLVM's spelling, without the plus
    vector_bits: int  # the widest vector to form; 0 where vector registers may not be used
    has_ieee_vectors = True  # float vectors give the bits of scalars. ARMv7's NEON, for one, flushes denormals
    vector_registers: int
    scalar_registers: int
    issue_width: float  # the weight that the core gets through in a cycle
    gathered_lane: float = 3  # the weight of each lane of a gather or a scatter

    def has_add_subtract(self, type: Type) -> bool:
        """Whether one instruction subtracts in the even lanes of this float vector and adds in the odd ones."""
        return "sse3" in self.features and type.bits <= 256 and type.scalar.bits >= 32

    @abstractmethod
    def operation(self, op: str, type: Type, right: Operand = "variable") -> Cost:
        """A binary or unary operation, a select or a lane-wise intrinsic, on operands of `type`.

        Also "rotate", a funnel shift of one value, and "minnum.nnan" and its like (`instructions.priced_as`).
        """

    @abstractmethod
    def compare(self, predicate: str, type: Type) -> Cost:
        """An icmp or fcmp of operands of `type`."""

    @abstractmethod
    def cast(self, op: str, source: Type, result: Type, of_load: bool = False) -> Cost:
        """`of_load`: the operand is a load with no other user, which is priced apart."""

    @abstractmethod
    def load(self, type: Type, masked: bool = False) -> Cost: ...

    @abstractmethod
    def store(self, type: Type, masked: bool = False) -> Cost: ...

    @abstractmethod
    def shuffle(self, source: VectorType, mask: tuple[int, ...]) -> Cost:
        """A shufflevector of one or two operands of type `source`; the mask may have any length."""

    @abstractmethod
    def insert(self, type: VectorType, lane: int | None, of_load: bool = False) -> Cost:
        """Into a vector whose other lanes matter. None is a variable lane."""

    @abstractmethod
    def extract(self, type: VectorType, lane: int | None, to_store: bool = False) -> Cost:
        """`to_store`: the only user is a store, which is priced apart."""

    @abstractmethod
    def broadcast(self, type: VectorType, of_load: bool = False) -> Cost:
        """One scalar into every lane."""

    @abstractmethod
    def gather(self, type: VectorType, lanes: Sequence[str]) -> Cost:
        """A vector built by inserts. Each lane is "value", "load" (priced apart), "constant" or "poison"."""

    @abstractmethod
    def reduction(self, op: str, type: VectorType) -> Cost:
        """The lanes joined, in any order, by the scalar operation `op`."""

    @abstractmethod
    def registers(self, type: Type) -> int:
        """How many registers a value of `type` takes."""

    @abstractmethod
    def spill(self, type: Type) -> Cost:
        """Keeping a value in memory for a while: across a call, or when registers run out."""

    @abstractmethod
    def folds_address(self, mode: AddressMode, access: Type, space: int) -> bool:
        """Whether a load or store of `access` in that address space computes `mode` for free."""

    @abstractmethod
    def cost(self, instruction: Instruction) -> Cost:
        """Any instruction, attached or not, by the methods above."""
