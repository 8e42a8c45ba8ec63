//! Each test has a recorder of its own, which works because it runs on one thread.

use std::time::{Duration, SystemTime};

use metrics::set_default_local_recorder;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use webhook_core::store::{Counts, Store as _, Subject};
use webhook_core::{Clock, HandlerError, Order};
use webhook_http::{Inline, Limits, Receiver};
use webhook_testkit::{Fault, ManualClock, Operation, TestRequest};
use webhook_verify::providers::catalogue;

use crate::support::*;

const FAILING_SINCE: &str = r#"webhook_source_failing_since_timestamp_seconds{source="crm"}"#;

fn recorder() -> PrometheusRecorder {
    PrometheusBuilder::new().build_recorder()
}

fn value(recorder: &PrometheusRecorder, series: &str) -> f64 {
    let text = recorder.handle().render();
    let value = text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok());
    value.unwrap_or_else(|| panic!("no {series} in\n{text}"))
}

fn counts(store: &Store) -> (u64, u64, u64) {
    let (mut all, taken) = (Counts::default(), store.activity().unwrap().take_counts().into_iter());
    taken
        .filter(|((_, subject), _)| *subject == Subject::Everything)
        .for_each(|(_, more)| all += more);
    (all.accepted, all.duplicate, all.refused)
}

#[tokio::test]
async fn every_answer_is_counted_and_a_refusal_writes_nothing() {
    let recorder = recorder();
    let _recording = set_default_local_recorder(&recorder);
    let (receiver, store) = limited(crm(), &Limits::default());
    let event = signed("{}");
    let stranger = sign(TestRequest::new("{}").url("/made-up-name"));
    for request in [&event, &event, &forged("{}"), &stranger] {
        status(&receiver, request).await;
    }

    for (series, expected) in [
        (r#"webhook_answers_total{source="crm",status="200"}"#, 2.0),
        (r#"webhook_answers_total{source="crm",status="401"}"#, 1.0),
        (r#"webhook_answers_total{source="crm",status="503"}"#, 0.0),
        (r#"webhook_answers_total{source="_unknown",status="404"}"#, 1.0),
        (r#"webhook_received_total{source="crm",result="new"}"#, 1.0),
        (r#"webhook_received_total{source="crm",result="duplicate"}"#, 1.0),
        (r#"webhook_verification_failures_total{source="crm",reason="bad_signature"}"#, 1.0),
        (r#"webhook_acknowledge_seconds_count{source="crm"}"#, 2.0),
    ] {
        assert_eq!(value(&recorder, series), expected, "{series}");
    }
    assert!(!recorder.handle().render().contains("made-up-name"));
    assert_eq!(counts(&store), (1, 1, 2));
    assert_eq!(store.calls(Operation::Accept), 2);
}

#[tokio::test]
async fn an_authentic_request_tells_its_age_and_retry_number() {
    let recorder = recorder();
    let _recording = set_default_local_recorder(&recorder);
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_090);
    let source = source_of("chat", &catalogue::slack());
    let receiver = Receiver::builder(store()).source(source).clock(ManualClock::starting_at(now));
    let receiver = receiver.build().unwrap();
    let request = TestRequest::new(r#"{"event_id":"Ev1","event_time":1800000000}"#);
    let request = request.url("/chat").time(now).header("X-Slack-Retry-Num", "2");

    let forgery = sign_as(&catalogue::slack(), OTHER_SECRET, request.clone());
    assert_eq!(status(&receiver, &forgery).await, 401);
    assert_eq!(status(&receiver, &sign_as(&catalogue::slack(), SECRET, request)).await, 200);

    assert_eq!(value(&recorder, r#"webhook_arrival_age_seconds_sum{source="chat"}"#), 90.0);
    assert_eq!(value(&recorder, r#"webhook_provider_retry_number_sum{source="chat"}"#), 2.0);
}

#[tokio::test]
async fn a_version_that_is_absent_or_unreadable_is_counted() {
    let recorder = recorder();
    let _recording = set_default_local_recorder(&recorder);
    let (receiver, _) = receiver(crm().order(Order::by_pointers("/o", "/v").types(["a"])).unwrap());
    for body in [
        r#"{"type":"a","o":1,"v":"2026-03-01 09:30:00 UTC"}"#,
        r#"{"type":"a","o":1,"v":"yesterday"}"#,
        r#"{"type":"a","o":1}"#,
        r#"{"type":"b","o":1}"#,
    ] {
        assert_eq!(status(&receiver, &signed(body)).await, 200);
    }
    assert_eq!(value(&recorder, r#"webhook_unreadable_versions_total{source="crm"}"#), 2.0);
}

#[tokio::test]
async fn a_source_is_failing_from_its_first_failure_to_its_next_success() {
    let recorder = recorder();
    let _recording = set_default_local_recorder(&recorder);
    let (store, start) = (store(), SystemTime::UNIX_EPOCH + Duration::from_secs(1_000));
    let clock = ManualClock::starting_at(start);
    let receiver = Receiver::builder(store.clone()).source(crm()).clock(clock.clone());
    let receiver = receiver.build().unwrap();
    let event = || sign(TestRequest::new("{}").url("/crm").time(clock.now()));

    let unsigned = http::Request::post("/crm").body(String::new()).unwrap();
    assert_eq!(call(&receiver, unsigned).await.status(), 401);
    assert_eq!(value(&recorder, FAILING_SINCE), 0.0);

    store.inject(Operation::Accept, Fault::DOWN);
    for _ in 0..2 {
        assert_eq!(status(&receiver, &event()).await, 503);
        assert_eq!(value(&recorder, FAILING_SINCE), 1_000.0);
        clock.advance(Duration::from_secs(60));
    }

    store.heal_all();
    assert_eq!(status(&receiver, &event()).await, 200);
    assert_eq!(value(&recorder, FAILING_SINCE), 0.0);
}

#[tokio::test]
async fn inline_mode_is_counted_like_durable_mode() {
    let recorder = recorder();
    let _recording = set_default_local_recorder(&recorder);
    let store = store();
    let inline = Inline::new(crm(), store.clone()).unwrap();
    let (event, other) = (signed("{}"), signed("{}"));
    let steps = [
        (&event, Err("busy".into())),
        (&event, Ok(())),
        (&event, Ok(())),
        (&other, Err(HandlerError::reject("unwanted"))),
    ];
    for (request, result) in steps {
        let _reply = inline.handle(request.request(), async |_| result).await;
    }

    for outcome in ["retry", "done", "dead"] {
        let series = format!(r#"webhook_handled_total{{source="crm",outcome="{outcome}"}}"#);
        assert_eq!(value(&recorder, &series), 1.0, "{outcome}");
    }
    assert_eq!(counts(&store), (2, 1, 1));
}

#[tokio::test]
async fn the_gauges_say_what_a_refusal_costs_and_pass_over_deliberate_ones() {
    let recorder = recorder();
    let _recording = set_default_local_recorder(&recorder);
    for (provider, retries, harmless) in
        [(catalogue::pagerduty(), 0.0, 0), (catalogue::xero(), 1.0, 4)]
    {
        let name = provider.name();
        let (receiver, _) = receiver(source_of(name, &provider).answer_probes(true));
        let gauge = |metric| value(&recorder, &format!("webhook_{metric}{{source=\"{name}\"}}"));
        let signed_by = |secret| sign_as(&provider, secret, TestRequest::new("{}"));
        assert_eq!(gauge("provider_retries_refusals"), retries);
        for refusals in 1..=6 {
            assert_eq!(status(&receiver, &signed_by(OTHER_SECRET)).await, 401);
            assert_eq!(gauge("source_failures_in_a_row"), f64::from((refusals - harmless).max(0)));
        }

        let probe = http::Request::head("/").body(String::new()).unwrap();
        assert_eq!(call(&receiver, probe).await.status(), 200);
        assert!(gauge("source_failing_since_timestamp_seconds") > 0.0, "a probe proves nothing");
        assert_eq!(status(&receiver, &signed_by(SECRET)).await, 200);
        assert_eq!(gauge("source_failures_in_a_row"), 0.0);
    }
}
