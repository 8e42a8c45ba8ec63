//! Cursors, on every list.

use serde_json::{Value, json};
use webhook_testkit::TestEvent;

use crate::support::{Admin, column};

/// Reads ten records in pages of three, and adds two more after each page.
async fn assert_steady(admin: &Admin, list: &str, add: impl AsyncFn(usize)) {
    for number in 0..10 {
        add(number).await;
    }
    let expected = admin.column(list, "id").await;
    let (mut seen, mut query) = (Vec::new(), String::new());
    for pages in 1.. {
        let page = admin.get(&format!("{list}?limit=3{query}")).await;
        seen.extend(column(&page, "id"));
        let Some(cursor) = page["next_cursor"].as_str() else { break };
        query = format!("&cursor={cursor}");
        add(100 + pages).await;
        add(200 + pages).await;
    }
    assert_eq!((seen.len(), seen), (10, expected), "{list}");
}

#[tokio::test]
async fn rows_that_arrive_meanwhile_cause_no_repeat_and_no_gap() {
    let admin = Admin::new();
    let endpoint = admin.endpoint(json!({})).await;
    assert_steady(&admin, &format!("{endpoint}/deliveries"), async |_| admin.publish("").await)
        .await;

    let admin = Admin::new();
    assert_steady(&admin, "/webhooks", async |_| drop(admin.endpoint(json!({})).await)).await;
    let receive = async |n: usize| drop(admin.receive(TestEvent::new("crm", n.to_string())).await);
    assert_steady(&admin, "/inbox", receive).await;
    let publish_in_a_new_tenant = async |n| {
        admin.endpoint(json!({ "tenant": format!("t{n}") })).await;
        admin.publish(&format!("id=a&tenant=t{n}")).await;
    };
    assert_steady(&admin, "/events/a/deliveries", publish_in_a_new_tenant).await;
}

#[tokio::test]
async fn a_cursor_outlives_the_record_that_it_names() {
    let admin = Admin::new();
    admin.receive(TestEvent::new("crm", "old")).await;
    let newest = admin.receive(TestEvent::new("crm", "new")).await;
    let page = admin.get("/inbox?limit=1").await;
    admin.call(&format!("DELETE {newest}")).await.json(200);
    let next = format!("/inbox?cursor={}", page["next_cursor"].as_str().unwrap());
    assert_eq!(admin.column(&next, "event_id").await, ["old"]);
}

#[tokio::test]
async fn a_last_page_has_no_cursor_even_when_it_is_full() {
    let admin = Admin::new();
    let size_and_end = |page: Value| (column(&page, "id").len(), page["next_cursor"].is_null());
    for number in 0..500 {
        admin.receive(TestEvent::new("crm", number.to_string())).await;
    }
    assert_eq!(size_and_end(admin.get("/inbox").await), (50, false));
    assert_eq!(size_and_end(admin.get("/inbox?limit=500").await), (500, true));
    admin.receive(TestEvent::new("crm", "one more")).await;
    assert_eq!(size_and_end(admin.get("/inbox?limit=500").await), (500, false));
}

#[tokio::test]
async fn a_bad_limit_or_cursor_is_a_400() {
    let admin = Admin::new();
    for limit in ["0", "501", "-1", "ten", "", "99999999999999999999"] {
        admin.call(&format!("GET /webhooks?limit={limit}")).await.refused(400, "from 1 to 500");
    }
    for cursor in ["", "null", "1", "ffffffffffffffff"] {
        admin.call(&format!("GET /webhooks?cursor={cursor}")).await.refused(400, "not a cursor");
    }
}
