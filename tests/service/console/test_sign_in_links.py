import json
from concurrent.futures import ThreadPoolExecutor

from service.grants.tokens import TokenFile, digest_of


def new_code(caller):
    return caller.post("/v2/console/links").json()["path"].removeprefix("/#code=")


def presenting(credential):
    return {"Authorization": f"Bearer {credential}"}


def redeem(caller, code):
    return caller.http.post("/v2/console/sign-in", headers=presenting(code))


def test_a_code_gives_its_token_to_one_caller_and_is_no_token_itself(api, stack):
    ana = api(roles=["read"])
    code = new_code(ana)
    stored = repr(stack.sql("SELECT * FROM sign_in_links"))
    assert code not in stored and ana.token not in stored
    assert ana.http.get("/v2/whoami", headers=presenting(code)).status_code == 401
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: redeem(ana, code), range(8)))
    assert sorted(answer.status_code for answer in answers) == [200] + [401] * 7
    assert [answer.json()["token"] for answer in answers if answer.is_success] == [ana.token]


def test_a_code_ends_with_its_time_or_its_token(api, stack):
    ana = api()
    late, revoked = new_code(ana), new_code(ana)
    age = "UPDATE sign_in_links SET expires_at = expires_at - interval '121 s' WHERE digest = %s"
    stack.sql(age, [digest_of(late)])
    assert [redeem(ana, code).status_code for code in (late, ana.token, "x")] == [401] * 3
    TokenFile(stack.token_file).revoke(ana.token)
    assert redeem(ana, revoked).status_code == 401


def test_open_hands_the_browser_a_link_and_never_the_token(api, stack, tmp_path):
    ana, browser = api(), tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    done = stack.run("open", "--json", token=ana.token, env={"BROWSER": browser})
    link = json.loads(done.stdout)["url"]
    assert (tmp_path / "opened").read_text().strip() == link
    assert ana.token not in done.stdout + done.stderr
    assert redeem(ana, link.removeprefix(f"{stack.url}/#code=")).json() == {"token": ana.token}
