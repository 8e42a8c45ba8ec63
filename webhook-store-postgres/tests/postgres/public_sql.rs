//! `publish` and `claim`, as any driver calls them.

use sqlx::{AssertSqlSafe, Executor, PgExecutor};
use webhook_core::store::{
    Accepted, Claim, DedupStore, DeliveryLeaseRequest, DueRequest, Outbox, Publication,
};
use webhook_core::{
    Credentials, EndpointId, EndpointSettings, EventId, EventType, Key, NewEvent, Tenant,
    TraceContext,
};
use webhook_testkit::conformance::{Fixture, TransactionalFixture};

use crate::support::{Db, HOUR, token};

async fn claim(on: impl PgExecutor<'_>, key: &str) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT webhook_kit.claim($1)").bind(key).fetch_one(on).await
}

async fn refusal(db: &Db, call: &str) -> String {
    let sql = AssertSqlSafe(format!("SELECT webhook_kit.{call}"));
    db.application.execute(sql).await.expect_err(call).to_string()
}

#[tokio::test]
async fn sql_and_the_library_share_their_keys() {
    let db = Db::migrated().await;
    let (endpoint, tenant) = (EndpointId::new("ep").unwrap(), Tenant::new("äcme").unwrap());
    let settings = EndpointSettings::new(
        "https://a.test".into(),
        vec![],
        Credentials::from_stored(""),
        token(),
    );
    db.store.create_endpoint(&endpoint, &tenant, &settings, 1).await.unwrap();

    let parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    let call = format!(
        "SELECT webhook_kit.publish(type => 'order.paid', payload => 'é\\1', tenant => 'äcme',
            id => 'paid-1', channels => '{{b,\" A\",b}}', content_type => ' text/plain ', traceparent => '{parent}')"
    );
    db.run(&format!("BEGIN; {}; ROLLBACK; {call}; {call}", call.replace("paid-1", "undone"))).await;
    let event = NewEvent::new("order.paid", "é\\1")
        .tenant(tenant)
        .content_type("text/plain")
        .channel("b")
        .channel("A");
    let event = event.trace(TraceContext::parse(parent, "").unwrap());
    let event = event.check(|| EventId::new("paid-1").unwrap()).unwrap();
    let again = db.store.publish(&[Publication::new(event.clone(), token())]).await;
    assert_eq!(again.unwrap(), [Accepted::Duplicate]);

    while db.store.due_endpoints(&DueRequest::new(9)).await.unwrap().lanes.is_empty() {}
    let request = DeliveryLeaseRequest::new(token(), vec![(endpoint, 9)], HOUR);
    let leased = db.store.lease_deliveries(&request).await.unwrap();
    assert_eq!(Vec::from_iter(leased.into_iter().map(|one| one.event)), [event]);
    let other_type = refusal(&db, "publish('order.sent', '', 'äcme', 'paid-1')").await;
    assert!(other_type.contains("`id` was already published"), "{other_type}");

    let fresh = sqlx::query_scalar::<_, String>(
        "SELECT webhook_kit.publish('a', '') FROM generate_series(1, 2)",
    );
    let fresh = fresh.fetch_all(&db.application).await.unwrap();
    assert!(fresh[0] != fresh[1] && fresh[0].len() == 36 && EventId::new(&fresh[0]).is_ok());

    assert!(claim(&db.application, "clé").await.unwrap());
    assert_eq!(db.store.claim(Key::custom(["clé"]), token(), HOUR).await.unwrap(), Claim::Done);
    assert_eq!(db.store.claim(Key::custom(["held"]), token(), HOUR).await.unwrap(), Claim::Claimed);
    assert!(refusal(&db, "claim('held')").await.contains("may yet fail"));
}

#[tokio::test]
async fn racing_claims_have_one_effect_that_lasts_for_its_retention() {
    let db = Db::migrated().await;
    let pay = async |commits: bool| {
        let mut tx = db.application.begin().await.unwrap();
        if claim(&mut *tx, "id").await.unwrap() {
            Db::write_effect(&mut tx, "paid").await.unwrap();
        }
        if commits { tx.commit().await } else { tx.rollback().await }.unwrap();
    };
    futures_util::future::join_all((0..16).map(|number| pay(number % 4 == 3))).await;
    for (days, effects) in [(99, 1), (2, 2)] {
        db.advance(24 * days * HOUR).await;
        pay(true).await;
        assert_eq!(db.count_effects("paid").await, effects);
    }
}

#[tokio::test]
async fn a_bad_argument_is_named_and_is_bad_where_the_library_says_so() {
    let db = Db::migrated().await;
    for (call, argument) in [
        ("publish(NULL, '')", "type"),
        ("publish(repeat('é', 128), '')", "type"),
        ("publish('webhook.test', '')", "type"),
        ("publish('a', NULL)", "payload"),
        ("publish('a', repeat('x', (5 << 20) + 1))", "payload"),
        ("publish('a', '', tenant => '')", "tenant"),
        ("publish('a', '', id => E'a\\n')", "id"),
        ("publish('a', '', id => 'é')", "id"),
        ("publish('a', '', channels => ARRAY['a,b'])", "channels"),
        ("publish('a', '', channels => ARRAY[NULL])", "channels"),
        ("publish('a', '', channels => ARRAY(SELECT generate_series(1, 17)::text))", "channels"),
        ("publish('a', '', content_type => E'a\\r\\nb')", "content_type"),
        ("publish('a', '', traceparent => '\"')", "traceparent"),
        ("claim(NULL)", "key"),
        ("claim('')", "key"),
        ("claim('a', retention => '-1 day')", "retention"),
        ("claim('a', NULL)", "retention"),
    ] {
        let refusal = refusal(&db, call).await;
        assert!(refusal.contains(&format!("`{argument}`")), "{call}: {refusal}");
    }
    db.run("SELECT webhook_kit.publish('a', repeat('x', 5 << 20))").await;

    let blanks = ('\u{100}'..='\u{3001}').filter(|c| c.is_whitespace());
    let beside = blanks.flat_map(|c| char::from_u32(c as u32 + 1).into_iter().chain([c]));
    for name in ('\u{1}'..='\u{a1}').chain(beside).map(|c| format!("a{c}")) {
        let takes = async |sql| sqlx::query(sql).bind(&name).execute(&db.application).await.is_ok();
        let taken = [
            takes("SELECT webhook_kit.publish($1, '')").await,
            takes("SELECT webhook_kit.publish('a', '', $1)").await,
        ];
        assert_eq!(taken, [EventType::new(&name).is_ok(), Tenant::new(&name).is_ok()], "{name:?}");
    }
}

#[tokio::test]
async fn a_role_needs_the_two_grants_and_nothing_more() {
    let db = Db::migrated().await;
    let role = db.database.sql("SELECT current_database() || '_app'");
    // The role belongs to the whole server, so it lasts only as long as this transaction.
    let mut tx = db.application.begin().await.unwrap();
    let mut run = async |sql: String| {
        tx.execute(AssertSqlSafe(sql)).await.map(drop).map_err(|e| e.to_string())
    };
    run(format!("CREATE ROLE {role}; GRANT USAGE ON SCHEMA webhook_kit TO {role}; SAVEPOINT s"))
        .await
        .unwrap();
    let calls = "SELECT webhook_kit.publish('a', ''), webhook_kit.claim('a')";
    assert!(
        run(format!("SET LOCAL ROLE {role}; {calls}"))
            .await
            .unwrap_err()
            .contains("permission denied")
    );

    let grant =
        format!("GRANT EXECUTE ON FUNCTION webhook_kit.publish, webhook_kit.claim TO {role}");
    run(format!("ROLLBACK TO s; {grant}; SET LOCAL ROLE {role}; {calls}")).await.unwrap();
    let reading = run("SELECT FROM webhook_kit.outbox_events".into()).await;
    assert!(reading.unwrap_err().contains("permission denied"));
}
