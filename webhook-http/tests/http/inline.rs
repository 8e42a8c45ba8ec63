use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::runtime::Runtime;
use tokio::time::{Instant, sleep, timeout};
use webhook_core::{Answer, Event, HandlerError, Order, Request};
use webhook_http::{Inline, Limits};
use webhook_retry::ClaimPolicy;
use webhook_testkit::{
    Fault, Gate, ManualClock, MemoryStore, Operation, SignedRequest, TestRequest,
};

use crate::support::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn inline() -> Inline {
    Inline::new(crm(), store()).unwrap()
}

/// Sends the request to a handler that succeeds, and says whether that ran.
async fn resend(inline: &Inline, request: &SignedRequest) -> (u16, bool) {
    let ran = async |_| Ok(Answer::new(200, "text/plain", "ran"));
    let reply = inline.handle(request.request(), ran).await;
    assert!(reply.headers().any(|(name, _)| name == "x-request-id"));
    (reply.status(), reply.body() == "ran")
}

/// Starts a handler that waits at the gate, and hangs up.
async fn abandon_at(gate: &Gate, inline: &Inline, request: &SignedRequest) {
    let waiting = gate.clone();
    let handler = async move |_| {
        waiting.pass().await;
        Ok(())
    };
    tokio::select! {
        _ = inline.handle(request.request(), handler) => panic!("answered before the handler"),
        () = gate.reached(1) => {}
    }
}

#[tokio::test]
async fn success_completes_the_key() {
    let (inline, request) = (inline(), sign(TestRequest::new("{}").id("evt_1")));
    let handler = async |event: Event| {
        assert_eq!((event.event_id(), &event.payload()[..]), (Some("evt_1"), &b"{}"[..]));
        Ok(())
    };
    assert_eq!(inline.handle(request.request(), handler).await.status(), 200);
    assert_eq!(resend(&inline, &request).await, (200, false));
}

#[tokio::test]
async fn a_refused_request_reaches_neither_the_store_nor_the_handler() {
    let store = store();
    let inline = Inline::new(crm().max_body(10), store.clone()).unwrap();
    assert_eq!(resend(&inline, &forged("{}")).await, (401, false));
    assert_eq!(resend(&inline, &signed("12345678901")).await, (413, false));
    let endless = stalled(&signed(""), 11);
    assert_eq!(inline.handle_http(endless, async |_| Ok(())).await.status(), 413);
    assert_eq!(store.calls(Operation::Claim), 0);
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_failure_is_503_and_frees_the_key() {
    let inline = inline().claims(ClaimPolicy::default().timeout(Duration::from_secs(1))).unwrap();
    let handler = async |event: Event| match &event.payload()[..] {
        b"error" => Err("no".into()),
        b"later" => Err(HandlerError::retry_after(Duration::from_millis(41_500), "no")),
        b"status" => Ok(Answer::empty(404)),
        b"hang" => std::future::pending().await,
        _ => panic!("a fault in the handler"),
    };
    for (body, wait) in
        [("error", "5"), ("later", "42"), ("status", "5"), ("hang", "5"), ("panic", "5")]
    {
        let request = signed(body);
        let response = http::Response::from(inline.handle_http(request.to_http(), handler).await);
        assert_eq!(response.status(), 503, "{body}");
        assert_eq!(response.headers()["retry-after"], wait);
        assert_eq!(resend(&inline, &request).await, (200, true), "{body}");
    }
    assert_eq!(inline.rejections(), 0);
}

#[tokio::test]
async fn a_rejection_completes_the_key_is_counted_and_stops_the_retries() {
    let provider = custom().rejection(Answer::empty(406)).build().unwrap();
    let inline = Inline::new(source_of("any", &provider), store()).unwrap();
    let headers = [("x-token", SECRET)];
    let reject = async |_| Err::<(), _>(HandlerError::reject("unknown plan"));
    assert_eq!(inline.handle(Request::new(&headers, b"{}"), reject).await.status(), 406);
    assert_eq!(inline.handle(Request::new(&headers, b"{}"), reject).await.status(), 200);
    assert_eq!(inline.handle(Request::new(&headers, b"ping"), reject).await.body(), "pong");
    assert_eq!(inline.rejections(), 1);
}

#[tokio::test]
async fn without_the_store_the_handler_does_not_run() {
    let (store, request) = (store(), signed("{}"));
    let inline = Inline::new(crm(), store.clone()).unwrap();
    store.inject(Operation::Claim, Fault::DOWN);
    assert_eq!(resend(&inline, &request).await, (503, false));
    store.heal_all();
    assert_eq!(resend(&inline, &request).await, (200, true));
}

#[tokio::test(start_paused = true)]
async fn after_a_hang_up_a_duplicate_gets_503_until_the_handler_ends() {
    let (inline, request, gate) = (inline(), signed("{}"), Gate::new());
    abandon_at(&gate, &inline, &request).await;
    assert_eq!(resend(&inline, &request).await, (503, false));
    assert!(timeout(Duration::from_secs(60), inline.flush()).await.is_err());
    gate.open();
    inline.flush().await;
    assert_eq!(resend(&inline, &request).await, (200, false));
}

#[tokio::test]
async fn abandoned_handlers_count_against_the_limits() {
    for limits in [Limits::default().max_requests(1), Limits::default().max_buffered(8)] {
        let (inline, gate) = (Inline::new(crm().max_body(5), store()).unwrap(), Gate::new());
        let inline = inline.limits(limits).unwrap();
        abandon_at(&gate, &inline, &signed("12345")).await;
        assert_eq!(resend(&inline, &signed("12345")).await, (503, false));
        gate.open();
        inline.flush().await;
        assert_eq!(resend(&inline, &signed("12345")).await, (200, true));
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_outlasts_the_providers_deadline_still_completes_the_key() {
    let (inline, request, started) = (inline(), signed("{}"), Instant::now());
    let slow = async |_| {
        sleep(Duration::from_secs(60)).await;
        Ok(())
    };
    assert_eq!(inline.handle(request.request(), slow).await.status(), 503);
    assert!(started.elapsed() < crm().provider().deadline());
    inline.flush().await;
    assert_eq!(resend(&inline, &request).await, (200, false));
}

#[test]
fn a_crash_leaves_the_claim_to_expire() {
    let (clock, request) = (ManualClock::new(), signed("{}"));
    let inline = Inline::new(crm(), MemoryStore::with_clock(clock.clone())).unwrap();
    let inline = inline.claims(ClaimPolicy::default().lease(DAY)).unwrap();
    let process = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();

    process().block_on(abandon_at(&Gate::new(), &inline, &request));
    assert_eq!(process().block_on(resend(&inline, &request)), (503, false));
    clock.advance(DAY * 2);
    assert_eq!(process().block_on(resend(&inline, &request)), (200, true));
}

#[test]
fn a_handler_on_a_runtime_of_its_own_outlives_the_callers() {
    let (main, request, gate) = (Runtime::new().unwrap(), signed("{}"), Gate::new());
    let inline = inline().runtime(main.handle().clone());
    Runtime::new().unwrap().block_on(abandon_at(&gate, &inline, &request));
    gate.open();
    main.block_on(inline.flush());
    assert_eq!(main.block_on(resend(&inline, &request)), (200, false));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_event_sent_32_times_at_once_to_two_receivers_has_one_effect() {
    let (store, request, effects) = (store(), signed("{}"), Arc::new(AtomicUsize::new(0)));
    let receivers = [(); 2].map(|()| Inline::new(crm(), store.clone()).unwrap());
    let calls = (0..32).map(|n| {
        let effects = Arc::clone(&effects);
        receivers[n % 2].handle(request.request(), async move |_| {
            effects.fetch_add(1, SeqCst);
            Ok(())
        })
    });
    assert!(join_all(calls).await.iter().all(|reply| matches!(reply.status(), 200 | 503)));
    assert_eq!(effects.load(SeqCst), 1);
}

#[tokio::test]
async fn a_key_is_kept_as_long_as_the_source_says_unless_the_claims_say_otherwise() {
    let terms = ClaimPolicy::default().lease(Duration::from_secs(60));
    for (claims, days) in
        [(None, 200), (Some(terms.clone()), 200), (Some(terms.retention(DAY * 3)), 3)]
    {
        let (clock, request) = (ManualClock::new(), signed("{}"));
        let store = MemoryStore::with_clock(clock.clone());
        let inline = Inline::new(crm().retention(DAY * 200), store).unwrap();
        let inline = claims.into_iter().try_fold(inline, Inline::claims).unwrap();
        for (wait, runs) in [(0, true), (days - 1, false), (2, true)] {
            clock.advance(DAY * wait);
            assert_eq!(resend(&inline, &request).await, (200, runs));
        }
    }
}

#[test]
fn building_names_what_inline_mode_cannot_do() {
    let of = |provider: webhook_core::ProviderBuilder| source_of("any", &provider.build().unwrap());
    let refused = [
        (Inline::new(of(custom().batch("").unwrap()), store()), "sends batches"),
        (
            Inline::new(
                crm().order(Order::by_pointers("/id", "/v").types(["*"])).unwrap(),
                store(),
            ),
            "an order",
        ),
        (Inline::new(of(custom().signs_url()), store()), "public_url"),
        (inline().claims(ClaimPolicy::default().lease(Duration::ZERO)), "lease"),
        (inline().limits(Limits::default().max_buffered(0)), "max_buffered"),
    ];
    for (built, cause) in refused {
        assert!(built.unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[tokio::test]
async fn a_claim_lasts_as_long_as_another_process_was_told_to_keep_its_source() {
    let (clock, day) = (webhook_testkit::ManualClock::new(), Duration::from_hours(24));
    let store = webhook_testkit::MemoryStore::with_clock(clock.clone());
    let housekeeper = webhook_retry::Housekeeper::new(store.clone());
    housekeeper.source(&crm().retention(365 * day)).prune().await.unwrap();

    let inline = Inline::new(crm(), store).unwrap();
    let request = sign(webhook_testkit::TestRequest::new("{}"));
    assert_eq!(inline.handle(request.request(), async |_| Ok(())).await.status(), 200);
    clock.advance(300 * day);
    let again = inline.handle(request.request(), async |_| Err::<(), _>("it ran again".into()));
    assert_eq!(again.await.status(), 200);
}
