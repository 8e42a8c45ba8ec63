//! Batches that cannot become one event for each element.

use webhook_core::Provider;
use webhook_core::store::{EventState, Inbox, InboxFilter, Tenants};
use webhook_http::Receiver;
use webhook_testkit::TestRequest;
use webhook_verify::providers::catalogue;

use crate::support::*;

const URL: &str = "https://hooks.example.test/crm";

async fn store_after(body: &str) -> Store {
    let (hubspot, store) = (catalogue::hubspot(), store());
    let source = source_of("crm", &hubspot).public_url(URL).unwrap();
    let request = sign_as(&hubspot, SECRET, TestRequest::new(body.to_owned()).url(URL));
    assert_eq!(status(&Receiver::new(source, store.clone()).unwrap(), &request).await, 200);
    store
}

#[tokio::test]
async fn a_batch_that_cannot_be_split_is_dead_with_the_reason_until_it_is_replayed() {
    let too_long = format!("[{}{{}}]", "{},".repeat(Provider::BATCH_LIMIT));
    for (body, reason) in [(&*too_long, "over 10000 elements"), ("[{},", "not valid JSON")] {
        let store = store_after(body).await;
        assert_eq!(handled(&store, "crm").await, []);
        let entry = entries(&store).await.remove(0);
        assert_eq!(entry.state, EventState::Dead);
        assert!(entry.failures[0].error.contains(reason), "{:?}", entry.failures);

        assert_eq!(store.replay_events(&InboxFilter::new(Tenants::All)).await.unwrap(), 1);
        let replayed = handled(&store, "crm").await.remove(0);
        assert!(replayed.payload() == body && replayed.envelope().defect().is_some());
    }
}

#[tokio::test]
async fn an_empty_batch_is_acknowledged_and_has_no_events() {
    assert!(entries(&store_after("[]").await).await.is_empty());
}
