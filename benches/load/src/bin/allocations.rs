//! Prints how often one verification allocates. It is a program of its own, because counting
//! replaces the allocator, which would slow every other measurement.

#[path = "../workload.rs"]
mod workload;

use std::time::SystemTime;

use webhook_core::{Request, Secret};

fn main() -> anyhow::Result<()> {
    let verifier = webhook_verify::providers::standard([Secret::new(workload::secret())])?;
    let webhook = workload::Webhook::new(workload::KIB);
    let counted = allocation_counter::measure(|| {
        let request = Request::new(&webhook.headers, &webhook.body);
        assert!(verifier.verify(&request, SystemTime::now()).is_ok());
    });
    println!("{}", counted.count_total);
    Ok(())
}
