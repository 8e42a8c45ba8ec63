//! The answers of the receiving endpoint, and the keys of a source that change them.

use std::time::{Duration, SystemTime};

use webhook_kit::testkit::TestRequest;

use crate::harness::*;

#[tokio::test]
async fn every_answer_has_its_status_and_a_request_id() {
    let stripe = "[sources.pay]\nprovider = \"stripe\"\nsecret_env = [\"CRM_SECRET\"]";
    let setup = Setup::new(&format!("{CRM}max_body = \"1KiB\"\n{stripe}"));
    let node = setup.serve().await;
    let post = async |source, request| node.request(source, &signed(request)).send().await.unwrap();
    let request = || TestRequest::new("{}");

    let answers = [
        (200, node.get("/healthz").await),
        (404, node.get("/").await),
        (404, node.get("/in/").await),
        (404, node.get("/in/crm/more").await),
        (404, post("nobody", request()).await),
        (405, node.get("/in/crm").await),
        (415, post("pay", request().header("content-type", "image/png")).await),
        (415, post("crm", request().header("content-encoding", "gzip")).await),
        (413, post("crm", TestRequest::new(vec![b' '; 1025])).await),
        (401, post("crm", request().header("webhook-id", "another")).await),
        (200, post("crm", TestRequest::new(vec![b' '; 1024])).await),
    ];

    for (status, answer) in answers {
        assert_eq!(answer.status(), status, "{}", answer.url());
        assert!(answer.headers().contains_key("x-request-id"), "{status} of {}", answer.url());
    }
    assert!(setup.path("webhooks.db").exists());
    assert!(!node.process.log().contains('\u{1b}'), "colour is for terminals");
}

#[tokio::test]
async fn tolerance_tenant_and_id_header_apply() {
    let store = TestStore::sqlite();
    let keys = "tolerance = \"1 hour\"\ntenant = \"acme\"\nid_header = \"X-Event\"";
    let node = Setup::on(&store, &format!("{CRM}{keys}")).serve().await;
    let aged = |minutes: u64| {
        let time = SystemTime::now() - Duration::from_secs(minutes * 60);
        signed(TestRequest::new("{}").time(time).header("X-Event", "e1"))
    };

    for (minutes, status) in [(70, 401), (30, 200), (0, 200)] {
        assert_eq!(node.post(&aged(minutes)).await, status);
    }

    let [stored] = &store.events().await[..] else { panic!("one record") };
    assert_eq!(stored.envelope.tenant.as_str(), "acme");
    assert_eq!(stored.envelope.event_id.as_ref().unwrap().as_str(), "e1");
}

#[tokio::test]
async fn any_secret_from_a_variable_or_a_file_verifies() {
    let source = "[sources.crm]\nprovider = \"standard\"\n";
    let both = "secret_env = [\"FORWARD_SECRET\"]\nsecret_file = [\"crm.txt\"]";
    let setups = [
        Setup::new(&format!("{source}{both}")).file("crm.txt", format!("\u{feff}{SECRET}\r\n")),
        Setup::new(&format!("{source}secret_env = [\"FORWARD_SECRET\", \"OLD\"]"))
            .env("OLD", &format!(" {SECRET}\n")),
    ];
    for setup in setups {
        assert_eq!(setup.serve().await.post(&event("evt_1", "{}")).await, 200);
    }
}
