use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Method;
use sqlx::PgPool;

use crate::rig::*;

const STREAM: &str = "/v1/events/stream";
const INSERT: &str = r#"insert into events (type, actor, message, data)
    select 'test.written', '{"kind": "system", "name": "test"}', $1, '{}' from generate_series(1, $2)"#;

struct Stream {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Stream {
    async fn open(api: &Http, query: &str) -> Self {
        let response = api.request(Method::GET, &format!("{STREAM}{query}")).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, unread: Vec::new() }
    }

    /// Up to the next empty line; `None` once the stream has ended.
    async fn block(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|it| it == b"\n\n") {
                return Some(String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap());
            }
            let chunk = tokio::time::timeout(Duration::from_secs(90), self.response.chunk());
            self.unread.extend(chunk.await.unwrap().unwrap()?);
        }
    }

    async fn event(&mut self) -> Option<Value> {
        for _ in 0..9 {
            let block = self.block().await?;
            if let Some((id, data)) = block.split_once("\ndata: ") {
                let event: Value = serde_json::from_str(data).unwrap();
                assert_eq!(id, format!("id: {}", text(&event["id"])));
                return Some(event);
            }
        }
        panic!("nothing but keep-alives came");
    }
}

async fn write(db: impl sqlx::PgExecutor<'_>, message: &str, count: i32) {
    sqlx::query(INSERT).bind(message).bind(count).execute(db).await.unwrap();
}

/// Each transaction stays open for a while, so they commit in another order than they began.
async fn write_slowly(db: &PgPool, writer: u64, count: u64) {
    let mut dice = fastrand::Rng::with_seed(writer);
    for number in 0..count {
        let mut tx = db.begin().await.unwrap();
        write(&mut *tx, &format!("{writer}/{number}"), 1).await;
        tokio::time::sleep(Duration::from_millis(dice.u64(..30))).await;
        tx.commit().await.unwrap();
    }
}

#[tokio::test]
async fn under_concurrent_writers_a_resumed_stream_and_a_paged_read_miss_nothing() {
    const WRITERS: u64 = 6;
    const EACH: u64 = 50;
    let all = (WRITERS * EACH) as usize;
    let rig = Rig::new().await;
    let other = rig.replica(|_| {}).await.unwrap();
    let replicas = [rig.api.clone(), admin_of(&other)];
    let last_id = |seen: &[Value]| seen.last().map_or("", |it| text(&it["id"])).to_owned();

    let streaming = async {
        let mut seen = Vec::new();
        for api in replicas.iter().cycle().take(all / 10) {
            let mut stream = Stream::open(&api.with("last-event-id", &last_id(&seen)), "").await;
            for _ in 0..10 {
                seen.push(stream.event().await.unwrap());
            }
        }
        seen
    };
    let paging = async {
        let seen = std::cell::RefCell::new(Vec::new());
        let read_on = async || {
            let path = format!("/v1/events?limit=7&cursor={}", last_id(&seen.borrow()));
            let page = rig.api.get(&path).await.is(200);
            seen.borrow_mut().extend(page["items"].as_array().unwrap().clone());
            seen.borrow().len()
        };
        eventually(read_on, |count| *count >= all).await;
        seen.take()
    };
    let writing = join_all((0..WRITERS).map(|writer| write_slowly(&rig.db, writer, EACH)));
    let (streamed, paged, _) = tokio::join!(streaming, paging, writing);

    let whole = rig.api.get("/v1/events?limit=1000").await.is(200)["items"].take();
    assert_eq!(json!(streamed), whole);
    assert_eq!(json!(paged), whole);
}

#[tokio::test]
async fn a_stream_keeps_to_its_filter_and_to_the_tokens_clusters() {
    let rig = Rig::with_cluster(gke()).await;
    let narrow = json!({"name": "ci", "roles": ["viewer"], "selector": "vendor=vultr"});
    let mut by_token = Stream::open(&rig.token(narrow).await, "").await;
    let mut by_filter = Stream::open(&rig.api, "?cluster=SHOP&cursor=Now").await;
    rig.api.patch("/v1/clusters/shop", json!({"labels": {"a": "b"}})).await.is(200);
    rig.add(with(vultr(), json!({"name": "other"}))).await;
    rig.start_to("1.34").await;

    assert_eq!(by_token.event().await.unwrap()["cluster"], "other");
    for kind in ["cluster.updated", "upgrade.created"] {
        assert_eq!(by_filter.event().await.unwrap()["type"], kind);
    }
    rig.api.with("last-event-id", "7").get(STREAM).await.invalid("/Last-Event-ID", "evt_");
    rig.api.get(&format!("{STREAM}?cursor=then")).await.invalid("/cursor", "evt_");
}

#[tokio::test]
async fn a_quiet_stream_is_kept_alive_and_ends_with_its_token_or_its_replica() {
    let rig = Rig::with_cluster(gke()).await;
    let viewer = rig.token(json!({"name": "ci", "roles": ["viewer"]})).await;
    let mut revoked = Stream::open(&viewer, "?cursor=now").await;
    let mut quiet = Stream::open(&rig.api, "?cluster=none").await;
    rig.api.delete("/v1/tokens/ci").await.is(204);
    rig.api.patch("/v1/clusters/shop", json!({"labels": {"a": "b"}})).await.is(200);
    assert_eq!(revoked.event().await, None);

    assert_eq!(quiet.block().await.unwrap(), "id: evt_000000000000\n\n");
    assert_eq!(quiet.block().await.unwrap(), ":\n\n");
    rig.server.begin_to_stop();
    assert_eq!(quiet.event().await, None);
}

#[tokio::test]
async fn streams_have_a_limit_of_their_own() {
    let rig = Rig::configured(|config| config.limits.at_once = 1).await;
    let open = Stream::open(&rig.api, "").await;
    mentions(&rig.api.get(STREAM).await.problem(503, "overloaded")["detail"], "1 streams");
    rig.api.get("/v1/events").await.is(200);
    drop(open);
    let status = async || rig.api.request(Method::GET, STREAM).send().await.unwrap().status();
    eventually(status, |it| it.is_success()).await;
}

/// Had the service read ahead, the stalled reader would get the text as it was before the edit.
#[tokio::test]
async fn nothing_is_read_ahead_for_a_reader_that_has_stalled() {
    const EVENTS: i32 = 2000;
    let rig = Rig::new().await;
    // 40 MB in all, which is far more than the sockets hold.
    write(&rig.db, &"x".repeat(20_000), EVENTS).await;
    let mut stalled = Stream::open(&rig.api, "").await;
    stalled.event().await.unwrap();
    let mut quick = Stream::open(&rig.api, "").await.response;
    let mut bytes = 0;
    while bytes < 20_000 * EVENTS as usize {
        bytes += quick.chunk().await.unwrap().unwrap().len();
    }

    rig.sql("update events set message = 'edited'").await;
    let mut unedited = 1;
    for _ in 1..EVENTS {
        unedited += i32::from(stalled.event().await.unwrap()["message"] != "edited");
    }
    assert!(unedited < EVENTS / 2, "{unedited} were read ahead");
}
