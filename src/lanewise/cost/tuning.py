"""The constants of the estimate and of the choice between candidates, each with its reason. Times are in weights."""

# How often code runs, where the IR does not say.
USUAL_TRIPS = 16  # between the 4 or 8 of a codec's block and the long loops, where any such count decides the same
BLOCK_ROWS = 4  # of a block whose rows are short: at this height, checks of whole ranges must have paid
LONG_TRIPS = 256  # of a loop whose width is being chosen: a row of an image, or a block of samples
MOST_RUNS = float(1 << 18)  # of a block in one call; beyond this, sums of prices would lose their last digits
RARE_SHARE = 1 / 64  # of a fallback, and the least of any block: its code still has to be weighed
SKIP_ODDS = 3  # a test that skips work mostly does not: the work runs this many times for each skip
PREDICTABLE = 0.9  # the odds from which a branch with a profile is taken to be foreseen

# How long an iteration takes.
FORK = 1.0  # beyond its instruction, for a branch that goes both ways: a core takes one such a cycle at most
MISPREDICTION = 1.5  # cycles for each run of a branch on data: 15 for a miss, in one run of ten
STALL = 15  # cycles, for a vector load that straddles a recent store; such stalls do not overlap
WAY_IN = 12  # into a vector loop and out of it: its count, its jumps and the registers that it saves
ROW_OVERHEAD = 40  # of a row that vector loops take in one pass: the ways in and out of each, and their checks
WINDOW = 100  # the operations that a core keeps waiting, while it runs the code after a short loop
SHARPNESS = 4  # of the maximum of work and chain: where the two are close, each delays the other
HIDDEN = 0.6  # of work saved in the shadow of a chain, the part that gains nothing; some cores have shorter chains
DIVERGENCE = 1.6  # how much longer than the average lane an inner loop's slowest one runs

# What a candidate has to gain.
LEAST_GAIN = 1.0  # each time that its region is entered: less is within the error of one instruction's price
LEAST_PART = 0.05  # of the region's time, for the copy's room in the caches and the error of the sum
GUESSED_GAIN = 3.0  # for each run, where the estimate rests on guessed counts or on the odds of branches
GUESSED_SPEEDUP = 1.3  # likewise: those guesses are often that far out, and the code doubles
WIDER_SPEEDUP = 1.1  # of a loop at another width than a register's worth: less is within the error of its shuffles
RIVAL_SPEEDUP = 1.2  # over LLVM's vector loop or SLP's, which rest on the same guesses, but are unrolled further
TAIL_SPEEDUP = 1.8  # of a second vector loop: its rival, the scalar loop, may yet get SLP, and it seldom runs long
JAM_SPEEDUP = 1.8  # of rows side by side: the back end unrolls their rival, and makes branches of its chain's selects
VERSION_PARTS = 0.04, 0.24  # of a function's time, for a tiny and for a large version for another CPU
LARGE_VERSION = 1200  # instructions. With these, libraries grow by less than half, and keep their hot functions' gains
VERSION_GAIN = 12.0  # for each call of a version: a few times the test and the jump that lead there
