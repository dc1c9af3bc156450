"""How people describe, in English, the way that things are usually done. Such a sentence may be a rule."""

from service.noticing.phrasings import DONT, START, any_of

_WHAT_A_TEAM_DOES = (
    r"(?:use|keep|pin|write|name|prefer|run|put|do|mock|squash|rebase|merge|commit|push|deploy|ship|store|follow|avoid"
    r"|version|prefix|log|test|format|edit|touch|allow|import|tag|branch|treat|stick|require|throw|raise|document)\b"
)
_WHAT_AN_AGENT_DOES = (
    r"(?:add|us|putt|writ|creat|ask|apologi[sz]|runn|commit+|push|mock|reformatt|summari[sz]|explain|leav|mak|say|tell"
    r"|guess|touch|chang|suggest|wrapp|hard-?cod|includ|amend|cast|install|generat|edit)ing"
)
_THE_PROJECT = r"(?:this|the whole|our) (?:mono)?(?:repo|project|codebase|team)\b"
_WORK = r"(?:commit|pr|migration|endpoint|test|change|dependenc|script|function|fix|file)\w*"
_IN_GENERAL = r"(?! (?:much )?(?:the|that|this)\b)"
_CAN_YOU = r"(?:can|could|would) (?:you|u) "

_OUR_HABIT = rf"""
    (?:{START}|[,;:-] |\b(?:because|that|since) )we (?:\w+ly |always |never |{DONT} (?:ever )?)?{_WHAT_A_TEAM_DOES}
    | \b(?:what|how|way|thing|something) (?:we|I) (?:do|keep|use|work|like|name|write|handle)\b
    | \bwe(?:'re| are) an? \w+ shop | \bwe call (?:them|it|these|those)\b
    | \bour (?:(?!that |which )\w+ ){{1,2}}(?:are|live|go|follow|use)\b
"""
_CALLS_IT_A_RULE = r"""
    \b(?:our|the|a|by|team) convention | \b(?:our|team|company|been) policy | \bteam (?:rule|agreed|decided)
    | \b(?:house style|the norm|standard practice|rule of thumb|style guide)\b
    | \b(?:make (?:it )?a habit|for the record|no exceptions)\b
    | \b(?:is|are|that'?s|it'?s) (?:deliberate|banned|forbidden|off.limits|a no.go|(?:not|never) (?:ok|acceptable))
    | \bpolicy is\b
    | \b(?:that'?s|it'?s)(?: been)? (?:policy|(?:our|the) (?:standard|pattern|practice|rule))\b(?! \w+ed)
    | \bwe\b.*\bon purpose\b | \bwe agreed\b | \bas a team\b | \b(?:get|gets|getting) (?:merged|through review)\b
    | ^(?:commit (?:messages?|msgs?|subjects?)|branch names?|pr (?:titles?|descriptions?))(?::| (?:are|go|start|follow))
    | ^(?:commit messages|branch names|pr titles) (?:should|must)\b
"""
_HOLDS_EVERYWHERE = rf"""
    (?:{START}|\b(?:not|never|no|only|always|every\w*|all|can'?t|must|{DONT})\b[^,.]{{0,60}} )(?:in|on) {_THE_PROJECT}
    | \bin (?:this|our) (?:codebase|team)\b | \bapplies to (?:all|every|the whole) | \b(?:in|for) anything\b
    | \b(?:everything|anything) (?:under|in) \S+/ is\b
    | {_THE_PROJECT} (?:uses|is \w+ only) | \b(?:repo|project).wide
    | \b(?:for|in|to|across) the (?:whole|entire) (?:repo|codebase)\W*$
    | \b(?:across the board|nowhere else|all future|that goes for|around here|as always|as usual|in general)\b
    | \bwherever possible | , (?:always|ever)\W*$ | \b(?:anywhere|everywhere)\W*$ | \bnew (?:code|files|tests) \w+s\b
    | (?<!\bi)s (?:are (?:always|only|never)|always \w+)\b | \byou (?:never|shouldn'?t ever|can stop) | \bonly ever\b
    | \b(?:on|in|for) all (?:of )?our \w+ | \b(?:now or|not now,? not) (?:any|ever)
    | s (?:\w+ )?here (?:are|go|use|get|live|need|must|have|follow)\b | s are \w+(?: \w+)? here\W*$
    | s (?:always |only )?(?:belong|live|go|stay|gets? \w+ed) (?:in|under|next to|against|through|into|alongside|to)\b
    | {START}(?:every|all|any) (?:\w+ ){{0,3}}{_WORK} (?:needs?|must|gets?|has to|have to|goes|go)\b
"""
_HOLDS_EVERY_TIME = rf"""
    \b(?:any ?time|whenever|every time|each time) (?:you|I ask)\b | {START}when(?:ever)? I (?:ask|say)\b
    | \b(?:ask|check with|tell) me (?:first|before)\b | \b(?:unless|until) I(?:'ve)? (?:ask|say|tell|explicitly)
    | \bwithout asking\b | \bany \w+ you \w+\b.*\b(?:need|must|should)
    | {START}(?:{_CAN_YOU}|pls )(?:please )?(?:always|never)\b | {START}{DONT} (?:hand.edit|manually edit)
"""
_MY_TASTE = rf"""
    \bI (?:\w+ly )?(?:prefer|hate|dislike|can'?t stand|like (?:my|to \w+|it when)|{DONT} like)\b{_IN_GENERAL}
    | \bI'?m not a fan of\b{_IN_GENERAL} | \beasier for me (?:if|when) you\b | {START}again with the\b
    | {START}prefer\b | \b(?:general|personal|my) preference
"""
_HAS_HAD_ENOUGH = rf"""
    (?:{START}|[,;] )(?:pls |{_CAN_YOU})?(?:please )?(?:stop|quit) (?:{_WHAT_AN_AGENT_DOES}|with the)\b
    | \b(?:second|third|fourth|\d+(?:rd|th)) time\b.*\b(?:you|I've)\b | \bI keep \w+ing\b.*\byou
"""

CUSTOM = any_of(
    " | ".join(
        each.strip()
        for each in (_OUR_HABIT, _CALLS_IT_A_RULE, _HOLDS_EVERYWHERE, _HOLDS_EVERY_TIME, _MY_TASTE, _HAS_HAD_ENOUGH)
    )
)
