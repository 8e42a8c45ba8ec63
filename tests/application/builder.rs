use std::future::pending;
use std::io;
use std::time::{Duration, SystemTime};

use tower::ServiceExt;
use webhook_kit::store::{EventState, Inbox, InboxFilter, Page, Subject, Tenants};
use webhook_kit::testkit::{Fault, FaultyStore, Gate, MemoryStore, Operation};
use webhook_kit::*;

use crate::support::*;

async fn post<S>(webhooks: &Webhooks<S>, id: &str, secret: &str) -> u16 {
    let request = signed(payment(id), secret).to_http();
    webhooks.receiver().oneshot(request).await.unwrap().status().as_u16()
}

#[test]
fn a_name_that_would_leave_events_waiting_is_refused_when_it_is_built() {
    let builder = || Webhooks::builder(MemoryStore::new()).source(stripe(&["whsec_a"]));
    for (builder, cause) in [
        (
            builder().on("strpe", async |_| Ok(())),
            r#""strpe", but no source or route of that name; the sources are {"stripe"}"#,
        ),
        (builder().on("stripe.mail", async |_| Ok(())), "no source or route"),
        (builder().on_follow_up("stripe", async |_, (): ()| Ok(())), "both named stripe"),
        (
            Webhooks::builder(MemoryStore::new())
                .source(stripe(&["whsec_a"]).order(orders::stripe_subscriptions()).unwrap())
                .on_type("stripe", "customer.subscription.created", async |_, (): ()| Ok(())),
            "could make a handled one stale",
        ),
        (builder().sending(sending_with("a").header_prefixes(["svix-"])), "header prefixes"),
        (
            builder()
                .sending(sending_with("a").event_type(EventDefinition::new("a", "").example("{"))),
            "not JSON",
        ),
        (builder().source(stripe(&["whsec_b"])), "two sources"),
        (builder().sending(sending_with("a").dispatcher(|it| it.concurrency(0))), "concurrency"),
    ] {
        let refusal = builder.build().unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn secrets_are_replaced_while_it_runs_and_a_bad_list_changes_nothing() {
    let webhooks =
        Webhooks::builder(MemoryStore::new()).source(stripe(&["whsec_old"])).build().unwrap();
    let mounted = webhooks.receiver().only("stripe").unwrap();
    assert!(webhooks.replace_sources([stripe(&["whsec_new"]), stripe(&["whsec_new"])]).is_err());
    assert_eq!(
        [post(&webhooks, "a", "whsec_old").await, post(&webhooks, "b", "whsec_new").await],
        [200, 401]
    );

    webhooks.replace_sources([stripe(&["whsec_new"])]).unwrap();
    assert_eq!(post(&webhooks, "c", "whsec_old").await, 401);
    let without_tower = signed(payment("d").url("/any/path"), "whsec_new");
    assert_eq!(mounted.handle(without_tower.request()).await.status(), 200);
    assert_eq!(webhooks.receiver().handle(without_tower.request()).await.status(), 404);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_waits_for_handlers_and_commits_and_then_saves_their_counts() {
    let (store, handling, committing) =
        (FaultyStore::new(MemoryStore::new()), Gate::new(), Gate::new());
    let held = handling.clone();
    let builder = Webhooks::builder(store.clone()).source(stripe(&["whsec_a"]));
    let handler = async move |_| {
        held.pass().await;
        Ok(())
    };
    let webhooks = builder.on("stripe", handler).build().unwrap();
    let (running, stop) = (webhooks.clone(), Gate::new());
    let shutdown = stop.pass();
    let run = tokio::spawn(async move { running.run(shutdown).await });

    assert_eq!(post(&webhooks, "running", "whsec_a").await, 200);
    handling.reached(1).await;
    store.inject(Operation::Accept, Fault::Stall(committing.clone()));
    tokio::select! {
        _ = post(&webhooks, "hung-up", "whsec_a") => panic!("the commit is stalled"),
        () = committing.reached(1) => stop.open(),
    }
    webhooks.stopping().await;
    for gate in [handling, committing] {
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(!run.is_finished());
        gate.open();
    }
    run.await.unwrap().unwrap();

    let events = store.list_events(&InboxFilter::new(Tenants::All), Page::first(9)).await.unwrap();
    assert_eq!(
        Vec::from_iter(events.iter().map(|it| it.state)),
        [EventState::Pending, EventState::Done]
    );
    let (since, width) = (SystemTime::now() - Duration::from_hours(1), Duration::from_hours(2));
    let counts =
        store.read_tallies(Some(&Subject::Everything), since, width).await.unwrap()[0].counts;
    assert_eq!((counts.accepted, counts.handled), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_part_that_fails_stops_the_others_and_a_server_that_hangs_is_left() {
    let store = MemoryStore::new();
    let build = |key| Webhooks::builder(store.clone()).sending(sending_with(key)).build().unwrap();
    let broken =
        build("a").run_with(async { Err(io::Error::other("no port")) }, pending::<()>()).await;
    assert!(matches!(broken, Err(RunError::Server(_))));
    build("a").run_with(pending(), async {}).await.unwrap();

    build("a").endpoints().create(NewEndpoint::new("http://127.0.0.1:9/")).await.unwrap();
    let refusal = build("b").run(pending::<()>()).await.unwrap_err();
    assert!(refusal.to_string().contains("sealed with another key"), "{refusal}");
}

#[tokio::test]
async fn the_portal_has_the_settings_of_sending_and_only_its_customers_endpoints() {
    let webhooks =
        Webhooks::builder(MemoryStore::new()).sending(sending_with("a")).build().unwrap();
    for tenant in ["acme", "globex"] {
        let new = NewEndpoint::new(&format!("http://127.0.0.1:9/{tenant}-path")).tenant(tenant);
        webhooks.endpoints().create(new).await.unwrap();
    }
    let portal = webhooks.portal(async |_| Ok(Some(Tenant::new("acme")?)));
    let page = portal
        .oneshot(http::Request::get("/endpoints").body(String::new()).unwrap())
        .await
        .unwrap();
    let page = axum::body::to_bytes(page.into_body(), usize::MAX).await.unwrap();
    let page = String::from_utf8_lossy(&page);
    assert!(page.contains("acme-path") && !page.contains("globex"), "{page}");
}

#[tokio::test]
async fn once_fits_the_callers_errors_and_keeps_a_handlers_wishes() -> anyhow::Result<()> {
    async fn send(_: Key) -> anyhow::Result<u8> {
        Ok(1)
    }
    let (store, key) = (MemoryStore::new(), Key::custom(["receipt"]));
    assert_eq!(once(&store, key, async |key| send(key).await).await?, Some(1));
    let steps = async |key| Ok(send(key).await? + "1".parse::<u8>()?);
    assert_eq!(try_once(&store, key.effect("a"), steps).await?, Some(2));

    let rejected =
        try_once::<(), _>(&store, key.effect("b"), async |_| Err(HandlerError::reject("no")));
    assert!(HandlerError::from(rejected.await.unwrap_err()).is_rejection());
    Ok(())
}

#[tokio::test]
async fn a_route_gets_an_older_version_if_the_newer_went_only_to_another() {
    let (store, source) =
        (MemoryStore::new(), stripe(&["whsec_a"]).order(orders::stripe_subscriptions()));
    let route = |worker: Worker<_>, name: &str| {
        let worker = worker.route("stripe", name, [format!("customer.subscription.{name}")]);
        worker.on(&format!("stripe.{name}"), async |_| Ok(()))
    };
    let builder = Webhooks::builder(store.clone()).source(source.unwrap());
    let webhooks =
        builder.worker(|it| ["created", "updated"].into_iter().fold(it, route)).build().unwrap();
    for (name, time) in [("updated", 2), ("created", 1)] {
        let body = serde_json::json!({
            "id": name, "type": format!("customer.subscription.{name}"), "created": time,
            "data": { "object": { "id": "sub_1" } },
        });
        let request =
            signed(testkit::TestRequest::new(body.to_string()).url("/in/stripe"), "whsec_a");
        assert_eq!(webhooks.receiver().handle(request.request()).await.status(), 200);
        webhooks.run_until_idle().await.unwrap();
    }
    let done = InboxFilter { state: Some(EventState::Done), ..InboxFilter::new(Tenants::All) };
    assert_eq!(store.count_events(&done, 9).await.unwrap(), 4);

    // Its copies are still pruned once the route is gone.
    let source = stripe(&["whsec_a"]).retention(Duration::from_micros(1));
    let later = Housekeeper::new(store.clone()).source(&source);
    while store.count_events(&done, 9).await.unwrap() == 4 {
        later.prune().await.unwrap();
    }
    assert_eq!(store.count_events(&done, 9).await.unwrap(), 0);
}
