use futures_util::future::join_all;
use tokio::time::Instant;
use webhook_http::Limits;
use webhook_testkit::TestRequest;

use crate::support::*;

const KIB: usize = 1 << 10;

#[tokio::test(start_paused = true)]
async fn past_the_requests_in_flight_the_503_is_prompt_in_every_receiver_and_passes() {
    let limits = Limits::default().max_requests(2);
    let [(first, _), (second, _)] = [(); 2].map(|()| limited(crm(), &limits));
    let slow = [(); 2].map(|()| tokio::spawn(call(&first, stalled(&signed("{}"), 1))));
    until(|| limits.requests_in_flight() == 2).await;

    let started = Instant::now();
    assert_eq!(status(&second, &signed("{}")).await, 503);
    assert!(started.elapsed().is_zero());
    let compressed = sign(TestRequest::new("").url("/crm").header("content-encoding", "br"));
    assert_eq!(status(&second, &compressed).await, 415);

    join_all(slow).await;
    assert_eq!(status(&second, &signed("{}")).await, 200);
}

#[tokio::test(start_paused = true)]
async fn large_bodies_leave_a_quarter_of_the_budget_to_small_ones() {
    let limits = Limits::default().max_buffered(1024 * KIB);
    let (receiver, _) = limited(crm().max_body(128 * KIB), &limits);
    let flood = (0..50).map(|_| tokio::spawn(call(&receiver, stalled(&forged(""), 128 * KIB))));
    let flood: Vec<_> = flood.collect();
    until(|| flood.iter().filter(|call| call.is_finished()).count() == 44).await;
    assert_eq!(limits.bytes_in_use(), 768 * KIB);

    assert_eq!(status(&receiver, &signed(vec![0; 64 * KIB])).await, 200);
    assert_eq!(status(&receiver, &signed(vec![0; 64 * KIB + 1])).await, 503);
    join_all(flood).await;
    assert_eq!(limits.bytes_in_use(), 0);
    assert_eq!(status(&receiver, &signed(vec![0; 128 * KIB])).await, 200);
}

#[tokio::test(start_paused = true)]
async fn small_bodies_may_fill_the_budget_but_not_pass_it() {
    let limits = Limits::default().max_buffered(400);
    let (receiver, _) = limited(crm(), &limits);
    for _ in 0..4 {
        tokio::spawn(call(&receiver, stalled(&forged(""), 99)));
    }
    until(|| limits.bytes_in_use() == 396).await;
    assert_eq!(status(&receiver, &signed("1234")).await, 200);
    assert_eq!(status(&receiver, &signed("12345")).await, 503);
}

#[tokio::test(start_paused = true)]
async fn a_body_limit_over_the_budget_is_served_one_body_at_a_time() {
    let limits = Limits::default().max_buffered(KIB);
    let (receiver, _) = limited(crm().max_body(100 * KIB), &limits);
    let largest = signed(vec![0; 100 * KIB]);
    assert_eq!(call(&receiver, chunked(&largest, 999)).await.status(), 200);

    tokio::spawn(call(&receiver, stalled(&largest, 90 * KIB)));
    until(|| limits.bytes_in_use() == 90 * KIB).await;
    assert_eq!(status(&receiver, &largest).await, 503);
    assert_eq!(status(&receiver, &signed("{}")).await, 200);
}

#[tokio::test(start_paused = true)]
async fn refused_bodies_are_discarded_in_bounded_number_and_time() {
    let limits = Limits::default().max_requests(3);
    let (receiver, _) = limited(crm().max_body(10), &limits);
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    for _ in 0..10 {
        assert_eq!(call(&receiver, stalled(&forged(""), 11)).await.status(), 413);
    }
    assert_eq!((tasks(), limits.bytes_in_use()), (3, 0));
    assert_eq!(status(&receiver, &signed("{}")).await, 200);

    let started = Instant::now();
    until(|| tasks() == 0).await;
    assert_eq!(started.elapsed().as_secs(), 10);
}

#[tokio::test(start_paused = true)]
async fn five_hundred_tricklers_hold_only_what_they_sent_and_are_ended_in_time() {
    let limits = Limits::default();
    let (receiver, _) = limited(crm(), &limits);
    let boast = sign(TestRequest::new("").url("/crm").header("content-length", "5242880"));
    let tricklers = (0..500).map(|_| tokio::spawn(call(&receiver, stalled(&boast, 10))));
    let tricklers: Vec<_> = tricklers.collect();
    until(|| limits.bytes_in_use() == 5_000).await;

    assert_eq!(status(&receiver, &signed(vec![0; 1024 * KIB])).await, 200);
    assert!(join_all(tricklers).await.into_iter().all(|answer| answer.unwrap().status() == 408));
}

#[tokio::test(start_paused = true)]
async fn a_source_whose_requests_hang_leaves_room_for_another() {
    for (limits, size) in [
        (Limits::default().max_buffered(4096 * KIB), 128 * KIB),
        (Limits::default().max_buffered(512 * KIB), 16 * KIB),
        (Limits::default().max_requests(30), 1),
    ] {
        let (hanging, _) = limited(crm(), &limits);
        let (healthy, _) = limited(source_of("shop", crm().provider()), &limits);
        let flood = (0..50).map(|_| tokio::spawn(call(&hanging, stalled(&forged(""), size))));
        let flood: Vec<_> = flood.collect();
        until(|| flood.iter().any(|call| call.is_finished())).await;
        assert_eq!(status(&hanging, &signed(vec![0; size])).await, 503);
        assert_eq!(
            status(&healthy, &sign(TestRequest::new(vec![0; size]).url("/shop"))).await,
            200
        );
    }
}
