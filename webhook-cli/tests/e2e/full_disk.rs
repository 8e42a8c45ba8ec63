//! SQLite on a disk that has no room.

use std::process::Command;

use crate::harness::*;

/// Posts events until one is refused, and answers with how many were not.
async fn fill(node: &Node, round: &str) -> usize {
    for count in 0..10_000 {
        if node.post(&event(&format!("{round}-{count}"), vec![b' '; 16 << 10])).await == 503 {
            return count;
        }
    }
    panic!("there is no end to the room");
}

#[tokio::test]
async fn a_limit_that_only_a_write_can_find_makes_the_server_unhealthy_until_it_is_lifted() {
    let setup = Setup::new(CRM);
    let mut command = setup.program("/bin/sh");
    let script = "trap '' XFSZ; ulimit -S -f 4096 && exec \"$0\" serve --config webhook.toml";
    command.args(["-c", script, env!("CARGO_BIN_EXE_webhook")]);
    let node = Node::start(&setup, command).await;
    let mut round = 0;
    eventually("the file to reach its limit", async || {
        round += 1;
        fill(&node, &round.to_string()).await;
        (node.get("/healthz").await.status() == 503).then_some(())
    })
    .await;

    let process = rustix::process::Pid::from_raw(node.process.id() as i32);
    let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize);
    rustix::process::prlimit(process, rustix::process::Resource::Fsize, limit).unwrap();
    node.wait_for_health(200).await;
    node.deliver(&event("afterwards", "{}")).await;
}

/// A small file system at `disk`, which only this value's commands see.
struct Disk<'a> {
    setup: &'a Setup,
    holder: Process,
}

impl<'a> Disk<'a> {
    async fn mount(setup: &'a Setup) -> Self {
        let mut command = setup.program("unshare");
        let script =
            "mkdir disk && mount -t tmpfs -o size=24m none disk && echo ready && exec sleep 600";
        command.args(["--map-root-user", "--mount", "sh", "-c", script]);
        let mut holder = Process::spawn(command);
        holder.printed("ready").await;
        Self { setup, holder }
    }

    fn command(&self, script: &str) -> Command {
        let mut command = self.setup.program("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--wd", "--target"]);
        command.args([
            &self.holder.id().to_string(),
            "sh",
            "-c",
            script,
            env!("CARGO_BIN_EXE_webhook"),
        ]);
        command
    }

    async fn serve(&self, config: &str) -> Node {
        let store = format!("store = 'sqlite://{}/store.db'", self.setup.path("disk").display());
        let mut command = self.command("exec \"$0\" serve --listen 127.0.0.1:0");
        command.env("WEBHOOK_CONFIG_TOML", format!("{store}\n{config}"));
        Node::start(self.setup, command).await
    }
}

#[tokio::test]
#[ignore = "it needs user namespaces, which containers often forbid"]
async fn a_restart_prunes_its_way_out_of_a_full_disk_whoever_filled_it() {
    for has_neighbour in [false, true] {
        let (setup, target) = (Setup::exactly(""), Target::start().await);
        let disk = Disk::mount(&setup).await;
        let mut node = disk.serve(&crm_to(&target)).await;
        let mut accepted = 0;
        if has_neighbour {
            for id in 0..200 {
                node.deliver(&event(&id.to_string(), vec![b' '; 16 << 10])).await;
            }
            accepted = target.wait_for(200).await.len();
        } else {
            let mut round = 0;
            eventually("the disk to stay full", async || {
                round += 1;
                let more = fill(&node, &round.to_string()).await;
                accepted += more;
                (more == 0 && node.get("/healthz").await.status() == 503).then_some(())
            })
            .await;
            target.wait_for(accepted).await;
        }
        assert_eq!(node.stop(Signal::TERM).await.code, Some(0));
        if has_neighbour {
            assert!(!disk.command("cat /dev/zero > disk/log").output().unwrap().status.success());
        }

        let pruning = "[retention]\npayloads = '0s'\ninterval = '100ms'\n";
        let node = disk.serve(&(crm_to(&target) + pruning)).await;
        node.wait_for_health(200).await;
        // These are more than the disk can hold at once.
        for id in 0..400 {
            node.deliver(&event(&format!("later-{id}"), vec![b' '; 64 << 10])).await;
        }
        assert_eq!(target.wait_for(accepted + 400).await.len(), accepted + 400);
    }
}
