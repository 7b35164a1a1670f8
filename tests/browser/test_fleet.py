"""The fleet page."""

from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from browser.stage import NEW, Console, Stage, unique


def test_the_fleet_shows_what_a_selector_matches(console: Console, stage: Stage) -> None:
    page, team = console.page, {"team": unique("team")}
    ancient = stage.cluster(team, version="1.27.3-gke.100", offered=[])
    behind = stage.cluster(team, desired="1.34")
    moving = stage.cluster(team)
    stage.cluster(team, desired="1.34", version=NEW, offered=[])
    outsider = stage.cluster()
    for name in (moving, outsider):
        stage.api.start(name, version="1.34")

    console.open()
    page.get_by_label("Label selector").fill(f"team={team['team']}")
    console.press("Filter")
    for tile, figure in {"Total": "4", "Upgrading": "1", "Behind": "1"}.items():
        expect(page.get_by_role("group", name=tile).locator("b")).to_have_text(figure)
    chart = console.region("Control plane versions")
    for column in ["1.27: 1 cluster", "1.33: 2 clusters", "1.34: 1 cluster"]:
        expect(chart.get_by_role("listitem", name=column)).to_be_visible()
    drift = console.region("Drift").get_by_role("listitem")
    expect(drift).to_have_text(["No desired version2", "Behind1", "In sync1"])
    expect(console.region("Live upgrades").get_by_role("link")).to_have_text([f"{moving} to {NEW}"])

    clusters = console.region("Clusters")
    clusters.get_by_label("Show").select_option(label="No support")
    expect(clusters.get_by_role("row").filter(has_text=ancient)).to_contain_text("Ended")
    clusters.get_by_label("Show").select_option(label="Behind")
    expect(clusters.get_by_role("link")).to_have_text([behind])
    page.reload()
    expect(clusters.get_by_role("link")).to_have_text([behind])


def test_a_selector_that_is_wrong_or_matches_nothing_says_so(console: Console) -> None:
    console.expected_failures = ["422"]
    console.open("?selector=env+in+(")
    expect(console.alert).to_contain_text("selector")
    console.page.get_by_label("Label selector").fill("team=nobody")
    console.press("Filter")
    expect(console.page.get_by_text("No cluster matches team=nobody")).to_be_visible()
    expect(console.alert).to_be_hidden()


def test_a_long_fleet_is_read_one_page_at_a_time(console: Console, stage: Stage) -> None:
    team = unique("team")
    names = [stage.cluster({"team": team}) for _ in range(30)]
    console.open(f"?selector=team={team}")
    links = console.region("Clusters").get_by_role("link")
    expect(links).to_have_text(names[:25])
    queries = [parse_qs(urlsplit(url).query) for url in console.reads("/v1/clusters")]
    assert all(int(query["limit"][0]) <= 25 and "cursor" not in query for query in queries)
    # One more for the sign-in, and one for a refresh that has only just begun.
    assert 1 < len(queries) <= len(console.reads("/v1/summary")) + 2
    assert not any("/v1/clusters/" in url for url in console.requests)

    console.press("Next")
    expect(links).to_have_text(names[25:])
    console.press("Previous")
    expect(links).to_have_text(names[:25])


def test_a_refresh_keeps_focus_and_input(console: Console, stage: Stage) -> None:
    team = {"team": unique("team")}
    stage.cluster(team)
    console.open(f"?selector=team={team['team']}")
    links = console.region("Clusters").get_by_role("link")
    selector = console.page.get_by_label("Label selector")
    selector.fill("half typ")
    links.focus()
    stage.cluster(team)
    expect(links).to_have_count(2)
    expect(links.first).to_be_focused()
    expect(selector).to_have_value("half typ")


def test_pages_fit_a_phone_and_follow_the_colour_scheme(console: Console, stage: Stage) -> None:
    page, name = console.page, stage.cluster()
    upgrade = stage.api.start(name, version="1.34")
    page.set_viewport_size({"width": 360, "height": 740})
    console.open()
    parts = {"": "Clusters", f"clusters/{name}": "History", f"upgrades/{upgrade.id}": "Steps"}
    for place, part in parts.items():
        console.visit(place)
        expect(console.region(part)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, place

    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 249)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 18, 24)")
