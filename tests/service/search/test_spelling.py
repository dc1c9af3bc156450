import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.passages.analysis import analyse, is_spelt, spellings
from service.search.understanding.spelling import is_one_slip_apart
from tests.support.answers import previews

SAID = {
    "sha": "Reverted commit 9fceb02d0ae598e95dc970b74767f19372d61af8 because it broke checkout.",
    "short": "The regression came in with b41d7e3.",
    "proxy": "We replaced the proxy with Traefik.",
    "ingress": "The Kubernetes ingress drops large uploads.",
    "crash": "The crash is in reconcileSubscriptions, at job1234.",
    "refused": "Connecting fails with ECONNREFUSED on the runner.",
    "ru": "Добавил проверку подписи для входящих вебхуков.",
    "de": "Die Datenbankverbindung bricht nach dreißig Sekunden ab.",
    "de plural": "Die Rechnungen werden nachts verschickt.",
    "de singular": "Eine Rechnung fehlt.",
    "fr": "Nous avons supprimé les anciens journaux.",
    "es": "Cambiamos la configuración de las conexiones.",
    "ar": "تم تغيير إعدادات الخادم أمس.",
}


@pytest.fixture(scope="module")
def ana(stack):
    ana = stack.api(corpus=f"corpus-{uuid.uuid4().hex[:12]}")
    for name, text in SAID.items():
        ana.ingest(name.replace(" ", "-"), [text])
    ana.settle()
    return ana


@pytest.mark.parametrize(
    ("asked", "stored", "name"),
    [
        ("9fceb02", "9fceb02d0ae598e95dc970b74767f19372d61af8", "sha"),
        ("b41d7e3aa0c1", "b41d7e3", "short"),
        ("trafik", "traefik", "proxy"),
        ("kubernat", "kubernetes", "ingress"),
        ("what is wrong with kuberentes", "kubernetes", "ingress"),
        ("reconcileSubscr", "reconcilesubscriptions", "crash"),
        ("CONNREFUSED", "econnrefused", "refused"),
        ("kuber", "kubernetes", "ingress"),
        ("вебхук", "вебхуков", "ru"),
        ("подпись", "подписи", "ru"),
        ("Verbindung", "datenbankverbindung", "de"),
        ("journal", "journaux", "fr"),
        ("cambiar", "cambiamos", "es"),
        ("خادم", "الخادم", "ar"),
    ],
)
def test_a_word_is_found_in_another_spelling_and_the_answer_says_so(ana, asked, stored, name):
    answer = ana.search(asked)
    assert previews(answer)[0] == SAID[name]
    assert stored in answer["results"][0]["explain"]["lexical"]["matched"]
    assert [stored] in answer["query"]["taken_for"].values()


def test_a_foreign_word_finds_its_other_forms_as_well_as_itself(ana):
    assert set(previews(ana.search("Rechnung"))[:2]) == {SAID["de singular"], SAID["de plural"]}


@pytest.mark.parametrize("asked", ["b41d7e4", "job123", "job1235", "crush", "zxqv plorth", '"trafik"'])
def test_another_id_an_english_word_and_a_quoted_word_are_taken_as_they_stand(ana, asked):
    assert ana.search(asked)["query"]["taken_for"] == {}


def test_no_word_is_offered_from_an_erased_session_or_another_project(api):
    ana = api()
    ana.ingest("kept", [f"Note {number}." for number in range(20)], project="open")
    ana.ingest("erased", [SAID["proxy"]], project="open")
    ana.ingest("closed", [SAID["ingress"]], project="closed")
    ana.settle()
    bo = api("bo", ["open"])
    assert bo.search("trafik kuberentes")["query"]["taken_for"] == {"trafik": ["traefik"]}
    ana.job("DELETE", "/v2/sessions/erased")
    assert bo.search("trafik kuberentes")["query"]["taken_for"] == {}


@given(st.text("abc", max_size=4), st.text("abc", max_size=4))
def test_one_slip_is_a_letter_added_dropped_changed_or_swapped(word, other):
    halves = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    slips = {start + new + end[dropped:] for start, end in halves for new in ("", *"abc") for dropped in (0, 1)}
    slips |= {start + end[1::-1] + end[2:] for start, end in halves}
    assert is_one_slip_apart(word, other) == (other in slips - {word})


@given(
    st.lists(st.sampled_from(["parse", "Retry", "HTTP", "_", " ", "/", "Größe", "7", "连接池"]), max_size=9).map(
        "".join
    )
)
def test_spellings_are_the_words_of_the_terms(text):
    assert spellings(text) == {term.word for word in analyse(text) for term in word if is_spelt(term.word)}
