use webhook_core::store::{DeliveryOutcome, DeliverySettlement, Outbox};
use webhook_core::{NoticeKind, NoticeRequest};

use super::calls::{MAIN, delivered, failed, publication};
use crate::conformance::rig::HOUR;
use crate::conformance::{Fixture, Rig};

/// The notices that a settlement asks for are filed with it, once however often it is repeated.
pub async fn an_outage_makes_a_few_notices(rig: Rig<impl Fixture<Store: Outbox>>) {
    let end = async |ids: std::ops::Range<u32>, outcome: DeliveryOutcome| {
        rig.publish_new(ids.map(publication)).await;
        let settlements = Vec::from_iter(rig.take_all().await.iter().map(|leased| {
            let (kinds, event_id) = (NoticeKind::ALL.into(), leased.event.id.clone());
            let notices = Some(NoticeRequest { kinds, failing_after: HOUR, event_id });
            DeliverySettlement { notices, ..DeliverySettlement::of(leased, outcome.clone()) }
        }));
        for _ in 0..2 {
            rig.store().settle_deliveries(&settlements).await.expect("settle_deliveries");
        }
    };
    rig.create(MAIN).await;
    end(0..1, failed()).await;
    end(1..2, delivered()).await;
    assert_eq!(rig.notices().await.len(), 1, "a short outage has only its failed delivery");

    end(2..11, failed()).await;
    rig.advance(HOUR).await;
    end(11..14, delivered()).await;
    let notices = rig.notices().await;
    let mut types = Vec::from_iter(
        notices.iter().filter_map(|it| Some(it.envelope.event_type.as_ref()?.as_str())),
    );
    types.sort_unstable();
    assert_eq!(
        types,
        [&["delivery.failed"; 6][..], &["endpoint.failing", "endpoint.recovered"]].concat()
    );
}
