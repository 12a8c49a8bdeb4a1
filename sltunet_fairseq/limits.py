"""The largest inputs that are accepted. Attention's memory grows with the square of the lengths."""

MAX_STEPS = 4096  # per clip, after the stride; PHOENIX-2014T's longest has 119
MAX_WIDTH = 2**18  # values per step
MAX_POSE_FRAMES = 2**16  # of one clip as it is read, before resampling and the stride
MAX_CHARACTERS = 4000  # per sentence
MAX_UNITS = 4096  # per sentence, with its marks; one character can be two units
MAX_POSITIONS = 4352  # steps or units, with the tag and room for the output to be longer

MAX_TABLE_BYTES = 256 * 2**20  # of a table's text, or of an unpacked workbook: about two million rows
MAX_ROW_CHARACTERS = 100_000  # per line of a table
