"""How people phrase a rule in English, and how they phrase what only looks like one."""

import re


def any_of(alternatives: str, flags: int = re.IGNORECASE) -> re.Pattern[str]:
    """The alternatives are parted by white space and `| `, so that a long list can be laid out over several lines."""
    return re.compile("|".join(re.split(r"\s+\| ", alternatives.strip())), flags)


START = r"^(?:(?:ok(?:ay)?|no|and|also|but|so|please|oh|btw|note|important|reminder|hm+|yes|yeah)\b[,:.!]* *)*"
DONT = r"(?:don'?t|do not)"
_WAY_OF_WORKING = (
    r"(?:use|run|commit|push|force|merge|rebase|branch|ask|check|test|write|add|install|edit|modify|touch|update|create"
    r"|prefer|keep|put|include|mention|call|import|deploy|delete|format|lint|open|start|log|mock|squash|sign|hard-?code"
    r"|answer|reply|respond|explain|suggest|recommend|name|follow)\b"
)
_NOTES = (
    r"(?:the |our |my )?@?(?:(?:claude|agents|gemini)[. ]md\b|\.?cursorrules"
    r"|(?:claude|your|agent) memory|(?<=to )memory(?= that|:))"
)
_TOLD_YOU = r"\b(?:I|we)(?:'ve| have)? (?:already )?told you"
_WRITE_IT_DOWN = r"(?:add|put|note|write|save|record|document|mention) (?:this |that |it )?"

FOR_GOOD = any_of(
    r"\bfrom (?:now|here) on | \b(?:going|moving) forward(?! (?:in the|to|with|through|and back)\b) | \bhenceforth"
)
LASTING = any_of(rf"""
    \bas a (?:general )?rule | {START}(?:in (?:the )?future|next time(?! the| it)|for (?:the )?future)\b
    | \b(?:always|never|{DONT})\b.*\bin (?:the )?future\W*$ | \b(?:in|for) (?:every|all|any|future) (?:session|project)
    | {START}remember(?::|,| this:| for| that (?=we |I |our |you |this ))\s*\w | \bfor (?:all )?future work\b
    | \b(?:not|never|don'?t) (?!think|know)[^.]{{0,60}}\bever\b
    | \bnever\b.*\bagain\W*$
    | {START}(?:remember to |you (?:should|must) |we )?(?:always|never) {_WAY_OF_WORKING}
    | {START}(?:whenever|every time|each time) you\b | {START}I (?:always|never) (?:want|use|prefer)
    | {_TOLD_YOU}.*\b(?:before|already|times|always|never)\b | \bour (?:convention|policy|rule) is
    | \bin this (?:repo|repository|project|codebase),? (?:we|always|never|use)\b
    | {START}(?:a )?(?:new|house|standing|general) (?:rule|instruction)\b
    | \bin (?:the )?future,? (?:always|never|{DONT})\b
    | {START}(?:(?:make )?(?:a )?note )?for (?:later|future) (?:sessions|reference)\b
""")
# A request to write something into the agent's notes is a frame around the rule itself.
FRAME = any_of(rf"""
    {START}(?:can you )?{_WRITE_IT_DOWN}(?:to|in|into) {_NOTES}(?: that|,| -|[^:.]{{0,30}}:) *
    | {START}(?:can you )?(?:in|update|extend) {_NOTES}.{{0,30}}?\b(?:that|mention|say) (?:that )?
    | [,;]? *(?:and |so |please |maybe )*(?:add|put|note|write|save|record) (?:this|that|it) (?:to|in|into) {_NOTES}.*
    | [,;]? *(?:and |so |please |maybe )*{_WRITE_IT_DOWN}as (?:a )?(?:learning|rule|convention).*
    | {START}(?:remember|memori[sz]e) (?:this|that)\W*$ | {START}write (?:this|that) down[^:.]{{0,30}}: *
""")
DOUBTFUL = any_of(rf"""
    \bI(?: generally| usually| really| would|'d)? (?:prefer|rather) | \bI {DONT} like | \b{DONT} want my\b
    | \bbetter (?:not to|to not|to avoid)\b | {START}(?:{DONT} forget to|remember (?:to|that)|avoid|stop \w+ing)\b
    | {_TOLD_YOU} (?:not to|to (?:not|stop|use))\b
    | \bI(?:'ve| have)? said (?:this|it) (?:\w+ times|before|twice) | \b(?:in|for) later sessions | \bevery time after
    | \bwe (?:{DONT}|only) (?:use|allow) | \byou keep \w+ing | \bhow many times | \bby default,? (?:use|you|put|write)
    | (?:{START}|\b(?:should|must) )(?:always|never) (?!mind) | \bmake sure (?:to|you) (?:always|never)
    | \bbecause this is an? \w+ (?:repo|project) | \bfor future \w+s\b
    | {START}(?:update|extend|add)\b.*\b{_NOTES} (?:to (?:reflect|say)|that)\b
""")
CORRECTION = any_of(rf"""
    {START}(?:{DONT}|only|make sure|you (?:forgot|need to|should|must))\b | ^no\b[,.! ] | \binstead of\b
    | \brather than\b | , not \w | \band not\b | \b(?:use|run)\b.* (?:not|instead)\b
""")
REJECTION = any_of(r"\b(?:never|don'?t|not|stop|avoid|instead of|rather than|no longer|over)\b")
POINTS_BACK = any_of(r"^\W*(?:\w+ )?(?:that|thats|this|those|it|its|so)\b | \b(?:that|this|those|them)\W*$")
GOES_ON = any_of(r"^(?:avoid|instead|use|it|they|because)\b")
SECOND_FRAME = any_of(r"^(?:and )?also,? (?:add|mention|note|say|write) that\s+")  # only straight after a `FRAME`

ASKS_POLITELY = any_of(rf"{START}(?:can|could|would) (?:you|u)\b")
ONLY_HERE = any_of(r"\bhere\b")
FOR_NOW = any_of(r"""
    \b(?:for|right) now\b | \b(?:yet|today|tonight|temporarily)\b | \bfor the moment | \bthis (?:time|once|one|week)\b
    | \bthis (?:pr|task|change|commit|branch|file|function|test|session|ticket|issue|fix|page|plan|step|run|chat)\b
""")
# What a program should do is a requirement of the task, however firmly it is put.
ABOUT_THE_PRODUCT = any_of(r"""
    \b(?:button|modal|dialog|screen|page|tab|panel|icon|sidebar|dropdown|tooltip|click\w*|visible|users?)\b
    | \b(?:show|shows|shown|display\w*|render\w*|returns?)\b
""")
# Here it is the task's effect that lasts.
STATES_A_PURPOSE = any_of(
    r"\b(?:so that|to ensure|to make sure)\b.*\b(?:going|moving) forward | , (?:update|change) the"
)
ENDS_IN_AN_ERRAND = any_of(r"\bso (?:add|update|change|remove|fix) (?:an?|the|it)\b | \bfix (?:it|this|that)\W*$")
# It names a function, or says what the code does as it runs.
ABOUT_THE_CODE = any_of(r"""
    \bin (?-i:[a-z]+[A-Z_])\w+(?<!case)\W*$ | \b(?:if|when) (?:the|it|there)\b | \botherwise\b | \blet (?:the|it)\b
""")
ABOUT_THE_WORK = any_of(r"\b(?:you|me|ask|commit|push|merge|rebase|branch|pr|test|lint|build|deploy|rule)s?\b")
REPORTS = any_of(r"""
    \b(?:always|never) (?:\w{2,}[^e]ed|been|seen|had|was|got)\b | \w (?:always|never) \w+[^su]s\b
    | (?<!I've )\b(?:said|says|wrote|asked)\b | ^(?:always|never) \w{3,}ing\b
    | \b(?:whenever|every time|each time) you [^,]{0,60}, (?:it|the \w+) (?!needs|has)\w+s\b
""")
FORECASTS = any_of(r"""
    \b(?:future|forward|next time),? (?:we|I|it|this|that|they|there)(?:'ll)? (?:might|may|could|plan|hope|probably)\b
    | \bin the future,? (?:we|it|this|that|they|there)(?:'ll| will| would| want| need)\b
    | \bnext time,? I(?:'ll| will)\b
""")

# The last is a line of the brief, which begins with its date.
NOT_TYPED = any_of(
    r"```.*?(?:```|\Z) | <(\w[\w-]*)[^<>\n]*>.*?</\1> | ^(?: {4}|\t|[>|$#]).*?$ | \[\d{4}-\d\d-\d\d\b.*?$", re.S | re.M
)
LONG_QUOTATION = any_of(r'"[^"]{25,}" | \u201c[^\u201d]{25,}\u201d')
START_OF_A_PASTE = any_of(
    r"""
    \b(?:here(?:'s| is| are)|following|below|this|says?|said|wrote|pasted?)\b[^\n.]{0,60}:[ \t]*\n
    | \b(?:output|log|error|e-?mail|readme|issue|comment|message|docs?)\b[^\n.]{0,60}:[ \t]*\n
    | \b(?:prints?|printed|says|wrote|sent(?: me)?|got|getting|summari[sz]e|translate) this\b[^\n]{0,80}\n
    | \b(?:prompt|template|write an?|create an?|draft|translate|should (?:say|read))\b[^\n]{0,60}:[ \t]*\n
    | \bwhat (?:does|do) (?:this|it|these) mean\W{0,3}\n | ^(?-i:\[?(?:WARN(?:ING)?|ERROR|INFO|DEPRECATION|npm warn)\b)
    | ^#{1,3} \w | ^Traceback | ^[ \t]+at \S+ \( | ^diff --git
    """,
    re.IGNORECASE | re.MULTILINE,
)
