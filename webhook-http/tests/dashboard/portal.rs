//! What went wrong for customers: stale forms, two tabs and mistyped types.

use webhook_retry::NewEndpoint;

use crate::scene::{ACME_ERP, SHARED_ID, Scene};

const URL: &str = "https://new.example/hooks";

async fn types(scene: &Scene) -> String {
    let chosen = scene.endpoint(URL).await.settings.event_types;
    Vec::from_iter(chosen.iter().map(|it| it.as_str())).join(" ")
}

#[tokio::test]
async fn a_form_acts_only_for_the_account_that_opened_it() {
    let scene = Scene::empty();
    let mut visitor = scene.visitor("acme");
    let form = visitor.get("/endpoints/new").await;
    form.shows("Account: acme");
    visitor.cookies.insert("account".into(), "globex".into());
    let refusal = visitor.press(&form, "/endpoints/new", &[("url", URL)]).await;
    refusal.has_status(403).shows("another account").shows("Account: globex");
    assert_eq!(scene.records().await.0, []);
}

#[tokio::test]
async fn the_later_of_two_tabs_is_told_of_the_other_and_keeps_what_was_typed() {
    let scene = Scene::empty();
    scene.add(NewEndpoint::new(ACME_ERP).tenant("acme")).await;
    let (mut acme, edit) = (scene.visitor("acme"), scene.endpoint_path(ACME_ERP).await + "/edit");
    let tabs = [acme.get(&edit).await, acme.get(&edit).await];
    acme.press(&tabs[0], &edit, &[("url", URL)]).await.shows("Changes saved");
    let later = [("url", ACME_ERP), ("description", "Mine")];
    let conflict = acme.press(&tabs[1], &edit, &later).await;
    conflict.has_status(409).shows(URL).shows(">Mine</textarea>");
    assert_eq!(scene.endpoint(URL).await.settings.details.description, "");
    acme.press(&conflict, &edit, &later).await.shows("Changes saved");
}

#[tokio::test]
async fn typed_lists_are_understood_or_refused_and_all_types_is_a_choice() {
    let scene = Scene::empty();
    scene.declare_types().await;
    scene.add(NewEndpoint::new(URL).tenant("acme")).await;
    let (mut acme, edit) = (scene.visitor("acme"), scene.endpoint_path(URL).await + "/edit");
    acme.get(&edit).await.shows("An order has left").lacks("invoice.overdue");
    for (scope, ticked, typed, refusal, saved) in [
        ("all", "", "order.paid; order.shipped", None, "order.paid order.shipped"),
        ("some", "invoice.paid", "[\"order.*\"]", None, "invoice.paid order.*"),
        ("some", "", "invoce.setled", Some("not among the event types"), "invoice.paid order.*"),
        ("some", "", "", Some("All types"), "invoice.paid order.*"),
        ("all", "invoice.paid", "", None, ""),
    ] {
        let mut fields = vec![("url", URL), ("scope", scope), ("event_types", typed)];
        fields.extend((!ticked.is_empty()).then_some(("type", ticked)));
        let page = acme.post(&edit, &fields).await;
        let error = page.between("id=\"event_types-error\"", "</p>").concat();
        assert!(
            refusal.map_or(page.status == 303, |cause| error.contains(cause)),
            "{typed}: {error}"
        );
        assert_eq!(types(&scene).await, saved);
    }
}

#[tokio::test]
async fn an_event_is_seen_whole_and_sent_again() {
    let scene = Scene::busy().await;
    let (mut acme, path) = (scene.visitor("acme"), scene.endpoint_path(ACME_ERP).await);
    acme.get(&path).await.shows("“invoice.overdue” is archived").shows("Example of order.paid");
    let event = acme.get(&format!("/events/{SHARED_ID}")).await;
    event
        .shows(&format!("POST {ACME_ERP}"))
        .shows("x-api-key: ***")
        .lacks("k-7f3a")
        .lacks("by hand");
    assert_eq!(acme.get(&format!("/events/{SHARED_ID}/payload")).await.html, "{}");

    let asked = acme.press(&event, &format!("{path}/resend"), &[]).await;
    asked.shows("being sent once more");
    scene.work(0).await;
    acme.get(&asked.url).await.shows(", by hand");
}

#[tokio::test]
async fn the_operator_can_keep_a_customer_from_enabling() {
    let scene = Scene::busy().await;
    let (mut acme, path) = (scene.visitor("acme"), scene.endpoint_path(ACME_ERP).await);
    acme.get(&format!("{path}/disable")).await.lacks("Only an operator");
    scene
        .visitor("operator")
        .submit(&format!("{path}/disable"), &[("locked", "yes")])
        .await
        .shows("Enable endpoint");
    acme.get(&path).await.shows("only an operator can enable it").lacks("Enable endpoint");
    acme.post(&format!("{path}/enable"), &[]).await.has_status(403).shows("only they can");
}
