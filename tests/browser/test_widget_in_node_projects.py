"""The types under TypeScript, and the tag in React.

`NODE_PROJECT` names a folder where `npm install typescript esbuild react react-dom @types/react` has run.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from host_site import HostSite
from playwright.sync_api import expect

from tidings.web import assets

COMPONENTS = """
import { StrictMode, useEffect, useRef, useState, useSyncExternalStore, version } from "react";
import { Inbox, Tidings, TidingsError, safeUrl, tokenFrom, type Item } from "./tidings-client.js";
import type { Texts, TidingsInbox } from "./tidings-inbox.js";

declare const SERVER: string;
declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "tidings-inbox": HTMLAttributes<TidingsInbox> & RefAttributes<TidingsInbox> & {
        "token-url"?: string; token?: TidingsInbox["token"]; texts?: Texts };
    }
  }
}

function Bell() {
  const ref = useRef<TidingsInbox>(null);
  const [unread, setUnread] = useState(0);
  useEffect(() => {
    const listening = new AbortController();
    ref.current!.addEventListener("tidings-change", (event) => setUnread(event.detail.unread), listening);
    return () => listening.abort();
  }, []);
  // React 18 sets only attributes.
  const properties = version.startsWith("18")
    ? { "token-url": "/token" }
    : { token: tokenFrom("/token"), texts: { title: "Post" } };
  return <><tidings-inbox ref={ref} {...properties} /><output>{unread}</output></>;
}

const inbox = new Inbox(new Tidings({ server: SERVER, token: tokenFrom("/token") }));

function List() {
  const { items } = useSyncExternalStore(inbox.subscribe, () => inbox.state);
  useEffect(() => (inbox.start(), () => inbox.stop()), []);
  const row = (item: Item) => <dd key={item.id} onClick={() => inbox.markRead(item.id)}>{item.title}</dd>;
  return <dl>{items.map(row)}</dl>;
}

export function Page() {
  const [isShown, show] = useState(true);
  return <StrictMode><input type="checkbox" onChange={() => show(!isShown)} />
    {isShown && <Bell />}<List /></StrictMode>;
}

export async function misuse(client: Tidings, error: TidingsError) {
  // @ts-expect-error
  await client.savePreferences({ channels: { pigeon: false } });
  // @ts-expect-error
  const link: string = safeUrl(error.field);
  for await (const { event, data } of client.events()) if (event === "state") data.deleted.concat(link);
}
"""
MAIN = """
import { createRoot } from "react-dom/client";
import { Page } from "./components.tsx";
createRoot(document.querySelector("#root")).render(<Page />);
"""


@pytest.fixture
def run(tmp_path):
    if not (project := os.environ.get("NODE_PROJECT")):
        pytest.skip("NODE_PROJECT is not set.")
    (tmp_path / "node_modules").symlink_to(Path(project) / "node_modules")
    for path in assets.FOLDER.glob("tidings-*"):
        shutil.copy(path, tmp_path)
    (tmp_path / "components.tsx").write_text(COMPONENTS)
    (tmp_path / "main.jsx").write_text(MAIN)

    def run(tool, *arguments):
        done = subprocess.run(
            [f"node_modules/.bin/{tool}", *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_types_take_right_uses_and_refuse_wrong_ones(run):
    options = "--noEmit --strict --jsx react-jsx --target es2022 --module preserve"
    assert run("tsc", *options.split(), "components.tsx") == ""


def test_the_tag_and_the_client_work_in_react(run, launch, page):
    with HostSite() as site:
        api = site.api = launch(http={"cors_origins": [site.url]})
        script = run("esbuild", "main.jsx", "--bundle", "--jsx=automatic", f'--define:SERVER="{api.url}"')
        api.send(users=["ada"], title="One")
        page.goto(site.show('<div id="root"></div>', script))
        page.locator("[part=bell]").click()
        api.send(users=["ada"], title="Two")
        for drawn in ("[part=title]", "dd"):
            expect(page.locator(drawn)).to_have_text(["Two", "One"])
        expect(page.locator("output")).to_have_text("2")
        # Rendering again has neither closed the panel nor connected anew.
        expect(page.get_by_role("dialog")).to_be_visible()
        assert site.tokens_given == 2

        with page.expect_event("requestfailed", lambda request: "/stream" in request.url):
            page.get_by_role("checkbox").dispatch_event("click")
        page.locator("dd").first.click()
        page.get_by_role("checkbox").click()
        expect(page.locator("output")).to_have_text("1")
        site.shutdown()
