//! Takes one measurement of another crate, and prints its rate per second. It does not depend on
//! webhook-kit, so a change there never rebuilds it.

mod queues;
mod redis_queue;
#[path = "../../load/src/workload.rs"]
mod workload;

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, bail};

use self::workload::{KIB, Webhook, checks_per_second};

#[tokio::main]
async fn main() -> Result<()> {
    let Webhook { headers, body, .. } = Webhook::new(KIB);
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let rate = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["svix", seconds] => {
            let verifier = svix::webhooks::Webhook::new(&workload::secret())?;
            let check = || verifier.verify(black_box(&body), black_box(&headers)).is_ok();
            checks_per_second(Duration::try_from_secs_f64(seconds.parse()?)?, check)
        }
        ["standardwebhooks", seconds] => {
            let verifier = standardwebhooks::Webhook::new(&workload::secret())?;
            let check = || verifier.verify(black_box(&body), black_box(&headers)).is_ok();
            checks_per_second(Duration::try_from_secs_f64(seconds.parse()?)?, check)
        }
        ["graphile_worker", url, jobs] => queues::graphile(url, jobs.parse()?).await?,
        ["riverqueue", url, jobs] => queues::river(url, jobs.parse()?).await?,
        ["apalis", url, jobs] => redis_queue::apalis(url, jobs.parse()?).await?,
        _ => bail!("give svix|standardwebhooks SECONDS, or a queue's name, URL and JOBS"),
    };
    println!("{rate}");
    Ok(())
}
