"""Which rules made what is derived from the records."""

# Raise this with any change to how text is cut or analysed, or to how actions, digests or lessons are found. After
# the upgrade, `service.rebuilding` remakes whatever carries a lower number.
RULES_VERSION = 5
