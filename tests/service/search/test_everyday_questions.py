from datetime import UTC, datetime, timedelta

from tests.support.answers import previews, remember
from tests.support.timing import zone_at_midday

QUESTION = "Why do webhooks arrive twice?"
ANSWER = "The sender retries after five seconds and our handler took six."


def reply(text, when=None):
    return {"kind": "assistant_text", "text": text, "timestamp": when}


def test_a_question_about_a_day_gives_that_day_in_the_askers_zone_and_each_of_its_sessions(api):
    ana = api()
    mail = [
        reply(f"Deployed the mail service, step {n} of the long rollout.", "2025-11-02T08:00+09:00") for n in range(9)
    ]
    ana.ingest("mail", mail)
    ana.ingest("logo", [reply("New logo.", "2025-11-02T20:00+09:00")])
    ana.ingest("cart", [reply("Deployed the cart.", "2025-11-03T08:00+09:00")])
    ana.ingest("auth", [reply("Deployed auth.", (datetime.now(UTC) - timedelta(3)).isoformat())])
    ana.settle()

    def sessions(query, **options):
        return {hit["session_uid"] for hit in ana.search(query, limit=3, **options)["results"]}

    assert sessions("what did we do on 2 November 2025", time_zone="Asia/Tokyo") == {"mail", "logo"}
    assert sessions("what did we do on 2 November 2025") == {"logo", "cart"}
    assert sessions("3 days ago", time_zone=zone_at_midday()) == {"auth"}
    assert sessions("what did I work on yesterday", time_zone=zone_at_midday()) == set()


def test_the_turn_that_is_asking_ranks_below_the_old_answer(api):
    ana = api()
    ana.ingest(
        "old", ["Uploads stall now and then.", reply(cause := "The proxy buffered, so large uploads timed out.")]
    )
    ana.ingest("now", ["How did we fix the upload timeout last time?", reply("I will look up the upload timeout fix.")])
    ana.settle()
    assert cause in previews(ana.search("how did we fix the upload timeout"))[:2]
    assert ana.search("how did we fix the upload timeout")["results"][0]["session_uid"] == "old"


def test_a_persons_session_outranks_scripted_ones_which_can_be_asked_for(api):
    ana = api()
    ana.ingest("mine", [QUESTION, reply(ANSWER)])
    for number in range(12):
        observed = {"kind": "user_text", "text": f"Observed request {number}: {QUESTION}", "automated": True}
        ana.ingest(f"observer{number}", [observed, reply(f"Looking into duplicate webhooks, step {number}")])
    ana.settle()
    assert set(previews(ana.search("why do webhooks arrive twice"))[:2]) == {QUESTION, ANSWER}
    assert ana.search("duplicate webhooks")["results"][0]["session_uid"] == "mine"
    assert "mine" not in {hit["session_uid"] for hit in ana.search("webhooks", automated=True)["results"]}


def test_near_copies_make_way_for_something_else(api):
    ana = api()
    plan = "Move sessions to Memcached. " + " ".join(f"Then migrate table{n}." for n in range(30))
    for number in range(4):
        ana.ingest(f"copy{number}", [reply(f"Version {number}. {plan}")])
    ana.ingest("other", [reply(other := plan.replace("table", "queue"))])
    ana.settle()
    assert other in previews(ana.search("Memcached"))[:2]


def test_what_a_person_is_like_bears_on_advice_but_not_on_other_questions(api):
    ana = api()
    for content in (diet := "I'm vegetarian and allergic to peanuts", "I use vim.", "Deploys need two approvals."):
        remember(ana, content)
    ana.settle()

    def recalled(query):
        return [each["content"] for each in ana.post("/v2/memories/search", query=query).json()["results"]]

    assert recalled("What should I cook for dinner?") == [diet]
    assert recalled("What is the capital of Mongolia?") == recalled("How should I tie a bowline knot?") == []


def test_many_small_projects_are_searched_as_one_and_every_change_shows(api):
    ana = api()
    for number in range(15):
        ana.ingest(f"s{number}", [f"The heron{number} is a wading bird."], project=f"p{number}")
    ana.settle()

    def found():
        """A phrase is looked for through the sketches, and each of the server's processes has its own."""
        (answer,) = {frozenset(previews(api().search('"wading bird"', limit=50))) for _ in range(6)}
        return answer

    assert len(found()) == 15
    ana.ingest("s3", [egret := "The egret is a wading bird too."], project="p3", start=2)
    ana.settle()
    assert egret in found()
    assert len(found()) == 16
    ana.job("DELETE", "/v2/sessions/s3")
    assert len(found()) == 14
    assert previews(api("bo", ["p1"]).search('"wading bird"')) == ["The heron1 is a wading bird."]
