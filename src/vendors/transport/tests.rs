use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    response::{IntoResponse, Redirect, Response},
};
use serde_json::{Value, json};

use super::*;

const READ: Endpoint = Endpoint::get("/cluster");
const WRITE: Endpoint = Endpoint::write(Verb::Post, "/cluster", &["version"]);

struct Unlimited;

#[async_trait::async_trait]
impl QuotaBook for Unlimited {
    async fn book(&self, _: &str, _: Duration, _: Duration) -> Result<Duration, NoTurn> {
        Ok(Duration::ZERO)
    }

    async fn hold(&self, _: &str, _: Duration) {}
}

/// A transport to a server that gives every request the same answer, and the count of requests.
async fn serving(answer: fn() -> Response) -> (Transport, Arc<AtomicUsize>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let router = Router::new().fallback(move || {
        counter.fetch_add(1, Ordering::SeqCst);
        std::future::ready(answer())
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());

    let limits = Limits {
        buckets: Arc::new(Buckets::new(Unlimited)),
        tenant: "any".into(),
        address: "any".into(),
        chosen: None,
    };
    let profile = crate::vendors::PROFILES[0];
    let transport =
        Transport::new(profile, &Clients::new().unwrap(), origin, &[&READ, &WRITE], limits);
    (transport, requests)
}

fn write(body: Value, permitted_for: Duration) -> Call<'static> {
    Call::new(&WRITE, &[]).json(body).permitted(Permit::lasting(permitted_for))
}

#[tokio::test]
async fn a_write_leaves_only_within_its_permit_and_its_allow_list() {
    let (transport, requests) = serving(|| ().into_response()).await;
    let fault = async |call| transport.send(&call, None).await.err().map(|error| error.fault);
    let hour = Duration::from_hours(1);

    assert_eq!(fault(write(json!({"version": "1"}), Duration::ZERO)).await, Some(Fault::NotSent));
    assert_eq!(fault(write(json!({"size": 0}), hour)).await, Some(Fault::Refused));
    assert_eq!(requests.load(Ordering::SeqCst), 0);
    assert_eq!(fault(write(json!({"version": "1"}), hour)).await, None);
    assert_eq!(requests.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (transport, requests) = serving(|| Redirect::temporary("/elsewhere").into_response()).await;
    let reply = transport.send(&Call::new(&READ, &[]), None).await.unwrap();
    assert_eq!(reply.unexplained().fault, Fault::Unanswered);
    assert_eq!(requests.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn an_answer_loses_echoed_secrets_and_control_characters() {
    let (transport, _) =
        serving(|| r#"["bad key s3cret-s3cret\u0000\u001b[2J"]"#.into_response()).await;
    let secret = Bearer("s3cret-s3cret".into());
    let reply = transport.send(&Call::new(&READ, &[]), Some(&secret)).await.unwrap();
    assert_eq!(reply.parse::<Value>().unwrap(), json!(["bad key [redacted]  [2J"]));
}

#[tokio::test]
async fn an_endless_answer_is_cut_off() {
    let (transport, _) = serving(|| {
        let chunks =
            futures_util::stream::repeat(Ok::<_, std::convert::Infallible>(&[b' '; 65536][..]));
        axum::body::Body::from_stream(chunks).into_response()
    })
    .await;
    let error = transport.send(&Call::new(&READ, &[]), None).await.err().unwrap();
    assert!(error.message.contains("larger than"), "{error}");
}

#[tokio::test]
async fn retry_after_may_be_a_date() {
    let (transport, _) =
        serving(|| [("retry-after", "Tue, 31 Dec 2999 23:59:59 GMT")].into_response()).await;
    let reply = transport.send(&Call::new(&READ, &[]), None).await.unwrap();
    assert_eq!(reply.retry_after(), Some(Duration::from_hours(1)));
}

#[tokio::test]
async fn turns_left_from_a_higher_rate_limit_are_not_spent_under_a_lower_one() {
    struct FullForSlowCalls;

    #[async_trait::async_trait]
    impl QuotaBook for FullForSlowCalls {
        async fn book(&self, _: &str, cost: Duration, _: Duration) -> Result<Duration, NoTurn> {
            (cost < Duration::from_secs(1)).then_some(Duration::ZERO).ok_or(NoTurn::QueueIsFull)
        }

        async fn hold(&self, _: &str, _: Duration) {}
    }

    let buckets = Buckets::new(FullForSlowCalls);
    let take = async |rate| buckets.take("any", &Quota::per_second("any", rate, rate)).await;
    assert!(take(10_000).await.is_ok());
    assert!(matches!(take(1).await, Err(NoTurn::QueueIsFull)));
}

#[tokio::test]
async fn an_errand_that_has_begun_goes_on_through_a_queue_that_is_closed_to_new_ones() {
    /// Its first turn is free, and from then on it is 15 s behind.
    struct Filling(AtomicUsize);

    #[async_trait::async_trait]
    impl QuotaBook for Filling {
        async fn book(&self, _: &str, _: Duration, at_most: Duration) -> Result<Duration, NoTurn> {
            let is_first = self.0.fetch_add(1, Ordering::SeqCst) == 0;
            let has_room = is_first || at_most >= Duration::from_secs(15);
            has_room.then_some(Duration::ZERO).ok_or(NoTurn::QueueIsFull)
        }

        async fn hold(&self, _: &str, _: Duration) {}
    }

    let buckets = Buckets::new(Filling(AtomicUsize::new(0)));
    let has_turn = async |name| buckets.take(name, &Quota::per_second("any", 1, 1)).await.is_ok();
    let turns = async { [has_turn("a").await, has_turn("a").await, has_turn("b").await] };
    assert_eq!(as_one_errand(turns).await, [true, true, false]);
    assert!(!as_one_errand(has_turn("a")).await);
}

/// A quota of one a second whose queue is always this long, and whose shares are spent once booked.
struct Behind(Duration, std::sync::Mutex<Vec<(String, Duration)>>);

#[async_trait::async_trait]
impl QuotaBook for Arc<Behind> {
    async fn book(&self, name: &str, cost: Duration, most: Duration) -> Result<Duration, NoTurn> {
        let mut booked = self.1.lock().unwrap();
        let has_room = match name {
            "calls" => self.0 + Duration::from_secs(3) <= most,
            share => booked.iter().all(|(name, _)| name != share),
        };
        booked.extend(has_room.then(|| (name.to_owned(), cost)));
        has_room.then_some(Duration::ZERO).ok_or(NoTurn::QueueIsFull)
    }

    async fn hold(&self, _: &str, _: Duration) {}
}

const ONE_A_SECOND: Quota = Quota::per_second("calls", 1, 3);

#[tokio::test]
async fn background_work_and_then_polls_give_way_but_each_keeps_a_share() {
    for (queue, background, polls, live) in
        [(1, 3, 3, 3), (4, 1, 3, 3), (8, 1, 1, 3), (30, 1, 1, 0)]
    {
        let buckets =
            Buckets::new(Arc::new(Behind(Duration::from_secs(queue), Default::default())));
        let three_tries = async || {
            let mut turns = 0;
            for _ in 0..3 {
                turns +=
                    u8::from(as_one_errand(buckets.take("calls", &ONE_A_SECOND)).await.is_ok());
            }
            turns
        };
        let turns = (
            as_background_work(three_tries()).await,
            as_a_poll(three_tries()).await,
            three_tries().await,
        );
        assert_eq!(turns, (background, polls, live), "behind a queue of {queue} s");
    }
}

#[tokio::test]
async fn turns_that_were_reserved_are_not_booked_again() {
    let book = Arc::new(Behind(Duration::ZERO, Default::default()));
    let buckets = Buckets::new(book.clone());
    as_one_errand(async {
        for _ in 0..2 {
            buckets.reserve("calls", &ONE_A_SECOND, 2).await.unwrap();
        }
        for _ in 0..3 {
            ahead_of_the_queue(buckets.take("calls", &ONE_A_SECOND)).await.unwrap();
        }
    })
    .await;
    let costs: Vec<_> = book.1.lock().unwrap().iter().map(|(_, cost)| cost.as_secs()).collect();
    assert_eq!(costs, [2, 1]);
}
