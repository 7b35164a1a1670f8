//! `kratchet demo --fleet`: 120 simulated clusters, with the vendors' real quotas enforced. The
//! README's example relies on their labels.

use std::path::Path;

use serde_json::{Value, json};

use super::{Demo, cases::VERSIONS, replica::Replica};

const VENDORS: [&str; 4] = ["aks", "eks", "gke", "ovh"];
/// Each environment, and how many clusters every vendor has in it.
const ENVIRONMENTS: [(&str, usize); 3] = [("canary", 1), ("staging", 5), ("prod", 24)];
const OPERATION_TIME: &str = "20s";

/// Clusters for the simulator, with their labels.
fn clusters() -> Vec<(Value, Value)> {
    let mut clusters = Vec::new();
    for (vendor, version, offered) in VERSIONS.iter().filter(|it| VENDORS.contains(&it.0)) {
        for (env, count) in ENVIRONMENTS {
            for index in 1..=count {
                // A stage starts its members in name order. With the vendor last in the name, the
                // vendors alternate.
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

impl Demo {
    /// Returns only if something fails.
    pub async fn host_fleet(
        &self,
        token: &str,
        replica: &Replica,
        pid_file: &Path,
    ) -> anyhow::Result<()> {
        // Registering the clusters would take minutes under OVH's quota, so rate limits and quotas
        // are switched on only afterwards.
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
