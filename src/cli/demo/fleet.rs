//! `kratchet demo --fleet`: a fleet at its vendors' real pace of calls. The README relies on its labels.

use std::path::Path;

use serde_json::{Value, json};

use super::{Stage, playground::VERSIONS, replica::Replica};

const VENDORS: [&str; 4] = ["aks", "eks", "gke", "ovh"];
/// How many clusters each vendor has in each.
const ENVIRONMENTS: [(&str, usize); 3] = [("canary", 1), ("staging", 5), ("prod", 24)];
const OPERATION_TIME: &str = "20s";

/// Clusters for the simulator, with their labels.
fn clusters() -> Vec<(Value, Value)> {
    let mut clusters = Vec::new();
    for (vendor, version, offered) in VERSIONS.iter().filter(|it| VENDORS.contains(&it.0)) {
        for (env, count) in ENVIRONMENTS {
            for index in 1..=count {
                // The vendors take turns in the order of names, which is the order of a stage.
                let mut cluster = json!({
                    "vendor": vendor, "name": format!("{env}-{index:02}-{vendor}"),
                    "version": version, "offered": offered, "node_pools": [{"name": "web"}, {"name": "jobs"}],
                });
                if *vendor == "eks" {
                    cluster["insights"] = json!([{"name": "Deprecated APIs", "status": "PASSING"}]);
                }
                clusters.push((cluster, json!({"env": env})));
            }
        }
    }
    clusters
}

impl Stage {
    /// Returns only if something fails.
    pub async fn host_fleet(
        &self,
        token: &str,
        replica: &Replica,
        pid_file: &Path,
    ) -> anyhow::Result<()> {
        // Within OVH's quota, registering alone would take minutes. So the quotas come afterwards.
        for vendor in VENDORS {
            self.add_account(vendor).await?;
        }
        let clusters = clusters();
        self.register_all(&clusters).await?;
        for vendor in VENDORS {
            let path = format!("/v1/accounts/sim-{vendor}");
            self.service.patch::<Value>(&path, &json!({"rate_limit": null})).await?;
        }
        self.simulator.put::<Value>("/_sim/quotas", &json!({"enforced": true})).await?;
        self.simulator
            .put::<Value>("/_sim/pace", &json!({"operation_time": OPERATION_TIME}))
            .await?;

        let running = replica.start(pid_file)?;
        let (url, simulator, count) =
            (&self.service.origin, &self.simulator.origin, clusters.len());
        let path = pid_file.to_string_lossy();
        let path = shlex::try_quote(&path)?;
        println!(
            r#"
Kratchet is up, with {count} clusters on AKS, EKS, GKE and OVH, labelled env=canary, env=staging or env=prod.
The simulator enforces the vendors' quotas, and each of its operations takes {OPERATION_TIME}.
This process serves the API. A replica on default settings does the work, and is replaced if you kill it.
The README has a rollout to try. Ctrl-C removes everything.

Console: {url}/
Token:   {token}

  export KRATCHET_URL={url} KRATCHET_TOKEN={token} SIM={simulator} REPLICA_PID_FILE={path}
"#
        );
        replica.keep_running(running, pid_file).await
    }
}
