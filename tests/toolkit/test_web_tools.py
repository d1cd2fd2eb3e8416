import json

import pytest

from fairlib import (
    BasicSecurityManager,
    ConfigurationError,
    FetchPageTool,
    ToolRegistry,
    WeatherTool,
    WebClient,
    WebDataExtractor,
    WebSearcherTool,
    WolframAlphaTool,
)
from fairlib.testing import ScriptedModel
from tests.servers import Raw

LOCAL = WebClient(BasicSecurityManager(allow_private_addresses=True))
ARTICLE = Raw(
    b"<html><head><meta charset='latin-1'><script>var x</script></head>"
    b"<body><article><h1>Caf\xe9</h1>"
    b"<p>The kettle costs 1,250 dollars, and the lamp costs 57. Both are sold all year.</p>"
    b"</article></body></html>",
    content_type="text/html",
)


def use(tool, **arguments):
    reply = ToolRegistry([tool]).dispatch(tool.name, arguments)
    return reply["value"] if "value" in reply else f"Error: {reply['error']['message']}"


def test_weather(site):
    towns = [
        {"name": "Paris", "country": "France", "latitude": 48.9, "longitude": 2.3},
        {"name": "Paris", "admin1": "Texas", "latitude": 33.7, "longitude": -95.6},
    ]
    now = {
        "temperature_2m": 7.5,
        "relative_humidity_2m": 80,
        "wind_speed_10m": 12,
        "weather_code": 63,
    }
    days = {
        "time": ["2026-01-02"],
        "temperature_2m_min": [1],
        "temperature_2m_max": [8],
        "precipitation_sum": [0],
        "weather_code": [3],
    }
    server = site({"/find": {"results": towns}, "/forecast": {"current": now, "daily": days}})
    weather = WeatherTool(
        geocoding_url=f"{server.host}/find", forecast_url=f"{server.host}/forecast"
    )
    assert use(weather, query="Paris, texas").startswith("Paris, Texas now: rain, 7.5 °C")
    assert server.visits[1].query["latitude"] == "33.7"
    assert "Which one" in use(weather, query="Paris, Peru")
    states = [("Missouri", "Greene"), ("Illinois", "Sangamon"), ("Québec", None)]
    here = {"name": "Springfield", "country": "United States", "country_code": "US"}
    found = [towns[0] | here | {"admin1": state, "admin2": county} for state, county in states]
    server.pages["/find"] = {"results": found}
    for regions, state in [
        ("", "Missouri"),
        ("U.S.", "Missouri"),
        ("Illinois, United States", "Illinois"),
        ("us, sangamon,", "Illinois"),
        ("Quebec, US", "Québec"),
    ]:
        assert use(weather, query=f"Springfield, {regions}").startswith(f"Springfield, {state},")
    for regions in ("Oregon, United States", "Greene, Illinois", "None"):
        assert "Which one" in use(weather, query=f"Springfield, {regions}")
    assert "meant? Springfield, Illinois" in use(weather, query="Springfield, Illinois, USA")
    server.pages["/find"] = {}
    assert "No place" in use(weather, query="Nowhere")


HIT = {"title": "A <b>tea</b>", "url": "https://tea.example/", "description": "Hot &amp; good"}


@pytest.mark.parametrize(
    ("config", "path", "answer", "header"),
    [
        ({"searxng_url": "http://unused"}, "/search", {"results": [HIT, HIT]}, None),
        (
            {"brave_api_key": "TESTKEY9"},
            "/web/search",
            {"web": {"results": [HIT, HIT]}},
            "x-subscription-token",
        ),
        (
            {"google_api_key": "TESTKEY9", "google_search_engine_id": "e"},
            "/",
            {"items": [HIT, HIT]},
            "x-goog-api-key",
        ),
    ],
)
def test_search_and_its_cache(site, config, path, answer, header):
    server = site({path: answer})
    search = WebSearcherTool({**config, "max_results": 1, "cache_max_size": 1}, url=server.host)
    hits = [
        json.loads(use(search, query=query))
        for query in ("tea & me", " tea & me", "other", "tea & me")
    ]
    assert hits[0] == hits[1] == [{"title": "A tea", "url": HIT["url"], "snippet": "Hot & good"}]
    assert [visit.query["q"] for visit in server.visits] == ["tea & me", "other", "tea & me"]
    assert "TESTKEY9" not in str(server.visits[0].query)
    assert header is None or server.visits[0].headers[header] == "TESTKEY9"


def test_googles_refusal_is_explained(site):
    search = WebSearcherTool({"google_api_key": "k"}, url=site({"/": Raw(b"{}", 403)}).host)
    assert "ends on 2027-01-01" in use(search, query="tea")
    with pytest.raises(ConfigurationError, match="unknown setting"):
        WebSearcherTool({"max_result": 1})


def test_a_hits_page_is_no_address_of_the_users_choosing(site):
    server = site({"/a": ARTICLE})
    server.pages["/search"] = {"results": [{"url": f"{server.host}/a"}]}
    for client, key in ((None, "error"), (LOCAL, "content")):
        search = WebSearcherTool({"searxng_url": server.host}, client=client)
        assert key in json.loads(use(search, query="tea", extract_content=True))[0]


def test_ddgs_is_mapped_and_refused_under_an_allowlist(monkeypatch):
    class Engine:
        def text(self, query, max_results):
            return [{"title": query, "href": "u", "body": "b"}]

    monkeypatch.setattr("ddgs.DDGS", Engine)
    assert json.loads(use(WebSearcherTool(), query="t")) == [
        {"title": "t", "url": "u", "snippet": "b"}
    ]
    limited = WebClient(BasicSecurityManager(allowed_egress=[]))
    assert "allowlist" in use(WebSearcherTool(client=limited), query="t")


def test_pages(site):
    pages = {
        "/a": ARTICLE,
        "/pdf": Raw(b"%PDF", content_type="application/pdf"),
        "/big": Raw(b" " * (2**20 * 10 + 1)),
    }
    server, fetch = site(pages), FetchPageTool(client=LOCAL)
    text = use(fetch, url=f"{server.host}/a")
    assert "Café" in text and "1,250 dollars" in text and "var x" not in text
    for path, why in (("/pdf", "not text"), ("/big", "larger than 10 MB"), ("/no", "404")):
        assert why in use(fetch, url=server.host + path)


@pytest.mark.parametrize(
    ("price", "result"),
    [
        (1250, '"rows": [["kettle", 1250]]'),
        ("$1,250", "kettle"),
        *((p, "not in the sources") for p in (1300, -57, "57: 999")),
    ],
)
def test_extracted_numbers_come_from_the_page(site, price, result):
    model = ScriptedModel([json.dumps({"columns": ["item", "price"], "rows": [["kettle", price]]})])
    url = f"{site({'/a': ARTICLE}).host}/a"
    assert result in use(WebDataExtractor(model, client=LOCAL), input=f"Prices from {url}.")
    assert "1,250" in model.requests[0].messages[1].content
    assert "not on the list" in use(
        WebDataExtractor(model, network_egress=[], client=LOCAL), input=url
    )


def test_wolfram(site):
    server = site({"/": Raw(b"Result: 42")})
    assert use(WolframAlphaTool("TESTKEY9", url=server.host), query="6 x 7") == "Result: 42"
    assert server.visits[0].headers["authorization"] == "Bearer TESTKEY9"
    with pytest.raises(ConfigurationError, match="WOLFRAM_APP_ID"):
        WolframAlphaTool()


@pytest.mark.parametrize("trouble", ["down", Raw(b"oops", 500), Raw(b""), Raw(b"[]")])
def test_none_invents_a_result_when_its_service_is_down(site, dead_host, trouble):
    url = dead_host if trouble == "down" else site({"/": trouble, "/search": trouble}).host
    for tool in (WeatherTool(geocoding_url=url), WebSearcherTool({"searxng_url": url})):
        assert use(tool, query="Paris").startswith("Error")
    if trouble != Raw(b"[]"):
        assert use(WolframAlphaTool("k", url=url), query="x").startswith("Error")
        assert use(WebDataExtractor(ScriptedModel([]), client=LOCAL), input=url).startswith("Error")


def test_the_charset_of_the_header_and_brackets_in_a_url(site):
    server = site(
        {"/a_(b)": Raw("Цена 5".encode("koi8-r"), content_type="text/plain; charset=koi8-r")}
    )
    model = ScriptedModel(['{"columns": ["n"], "rows": [[5]]}'])
    assert "[[5]]" in use(WebDataExtractor(model, client=LOCAL), input=f"(see {server.host}/a_(b))")
    assert "Цена 5" in model.requests[0].messages[1].content
