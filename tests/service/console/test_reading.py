"""Transcripts, as they are drawn."""

import re

from playwright.sync_api import expect

from tests.support.browser import button
from tests.support.work import Work

AS_TYPED = [
    "print(2**3 + 4**5)",
    "f(**kwargs) and g(*args, **options)",
    "src/**/x and lib/**/y",
    "# set up",
    "__init__.py holds _private_ names, and a*b*c",
    r"C:\Users\*\_x &amp; <b>[a link](https://example.com)</b>",
    "if ready:\n    go()",
    "| a |\n|---|\n| one | surplus |",
]
MARKDOWN = """# Pools
## Plan
**Bold**, *slanted* and `code`.

3. third
5. fifth

```python title="a b.py"
# 2**3
```

| Name | Size |
|---|---|
| pool | 20 |
"""


def test_code_stays_as_typed_and_markdown_is_drawn(page, visit, api):
    ana = api()
    ana.ingest("s1", [{"kind": "assistant_text", "text": text} for text in (*AS_TYPED, MARKDOWN)])
    visit("session", ana, id="s1")
    assert page.locator(".prose").all_inner_texts()[:-1] == AS_TYPED
    drawn = page.locator(".prose").last
    for selector, texts in {
        ".title": ["Pools", "Plan"],
        "strong, em, code": ["Bold", "slanted", "code"],
        "li[value='5']": ["fifth"],
        "figcaption, pre": ['python title="a b.py"', "# 2**3"],
        "th, td": ["Name", "Size", "pool", "20"],
    }.items():
        expect(drawn.locator(selector)).to_have_text(texts)


def test_an_excerpt_has_no_markup_and_keeps_code_as_typed(page, visit, api):
    ana = api()
    typed = [f"{text}\n\nheron" for text in AS_TYPED]
    ana.ingest("s1", [{"kind": "assistant_text", "text": text} for text in (*typed, MARKDOWN)])
    Work().ran("count egrets", "**3** `egrets`").send(ana, "s2")
    ana.settle()

    def excerpts(query):
        visit("search", ana, q=query)
        return set(page.locator(".excerpt").all_inner_texts())

    assert excerpts('"heron"') == {" ".join(text.split()) for text in typed}
    (flattened,) = excerpts('"slanted"')
    assert flattened == "Pools · Plan · Bold, slanted and code. 3. third 5. fifth # 2**3 Name · Size · pool · 20"
    assert any(each.endswith("**3** `egrets`") for each in excerpts("egrets"))


def test_a_search_without_hits_says_what_may_help(page, visit, api):
    ana = api()
    ana.ingest("s1", ["A heron stood."])
    ana.settle()
    for query, advice in {"what did we do on 3 May 2019": "Nothing was said then", '"egret"': "quotation"}.items():
        visit("search", ana, q=query)
        expect(page.locator(".empty")).to_contain_text(advice)


def call(number):
    return {"kind": "tool_call", "tool_name": "Bash", "tool_input": {"command": f"c{number}"}, "tool_use_id": number}


def result(number):
    return {"kind": "tool_result", "tool_result": f"r{number}", "tool_use_id": number}


def test_every_tool_call_has_its_result_wherever_a_page_ends(page, visit, api):
    ana, together = api(), 7
    groups = [range(start, start + together) for start in range(0, 30 * together, together)]
    ana.ingest("s1", [make(str(number)) for group in groups for make in (call, result) for number in group])
    visit("session", ana, id="s1", at=200)

    def numbers():
        pairs = [re.fullmatch(r"Bashc(\d+)command: c\1r\1", text) for text in page.locator(".fold").all_text_contents()]
        assert all(pairs)
        return [int(pair[1]) for pair in pairs]

    for more in (button(page, "Show earlier"), button(page, "Show later")):
        while numbers() and more.is_visible():
            more.click()
            expect(page.locator("button[aria-busy]")).to_have_count(0)
    assert numbers() == list(range(30 * together))


def test_a_hit_deep_in_a_long_tool_call_is_in_view(page, visit, api):
    ana = api()
    lines = [f"x{number} = {number}" for number in range(900)]
    lines[20], lines[700] = "heron = 1", "heron_flies = 2"
    written = {"file_path": "birds.py", "content": "\n".join(lines)}
    ana.ingest("s1", [{"kind": "tool_call", "tool_name": "Write", "tool_input": written}])
    ana.settle()
    visit("search", ana, q="heron")
    page.locator(".hits li", has_text="flies").click()
    expect(page.locator(".hit mark").last).to_be_in_viewport()


def test_output_that_was_found_by_its_command_has_the_command_marked(page, visit, api):
    ana = api()
    Work().ran("count herons", "Twelve in all.").send(ana, "s1")
    visit("session", ana, id="s1", at=3, mark="herons")
    expect(page.locator(".hit mark")).to_have_text(["herons"])
