//! The clusters and example commands that the demo leaves for the user to try.

use std::path::Path;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::{Demo, cases::VERSIONS};

/// Clusters for the simulator, with their labels. docs/campaign.md relies on these.
fn clusters() -> Vec<(Value, Value)> {
    let mut clusters = Vec::new();
    for (vendor, version, offered) in VERSIONS {
        let cluster = |name: &str, pools: Value| {
            let mut cluster = json!({
                "vendor": vendor, "name": name, "version": version, "offered": offered, "node_pools": pools,
            });
            if vendor == "volcengine" {
                cluster["runtime"] = "2.0.5".into();
            }
            if name == "staging-aks-3" {
                cluster["stopped"] = true.into();
            }
            cluster
        };
        let standalone = match vendor {
            "gke" => Some(cluster("shop", json!([{"name": "web", "nodes": 3}, {"name": "jobs"}]))),
            "vultr" => Some(cluster("wiki", json!([{"name": "main"}]))),
            _ => None,
        };
        clusters.extend(standalone.map(|it| (it, json!({}))));
        for (env, count) in [("dev", 2), ("staging", 3), ("prod", 5)] {
            for index in 1..=count {
                let pair = format!("{vendor}-{}", (index + 1) / 2);
                clusters.push((
                    cluster(&format!("{env}-{vendor}-{index}"), json!([{"name": "web"}])),
                    json!({"team": "shop", "env": env, "region_pair": pair}),
                ));
            }
        }
    }
    clusters
}

impl Demo {
    /// Each pair is a cluster for the simulator and its labels.
    pub async fn register_all(&self, clusters: &[(Value, Value)]) -> anyhow::Result<()> {
        for batch in clusters.chunks(8) {
            try_join_all(batch.iter().map(|(it, labels)| self.register(it, labels))).await?;
        }
        Ok(())
    }

    pub async fn host_playground(&self, token: &str, replica: &Path) -> anyhow::Result<()> {
        let clusters = clusters();
        self.register_all(&clusters).await?;
        let fleet_size = clusters.iter().filter(|it| it.1["team"] == "shop").count();
        let (url, simulator) = (&self.service.origin, &self.simulator.origin);
        let replica = replica.to_string_lossy();
        let replica = shlex::try_quote(&replica)?;
        println!(
            r#"
Kratchet is still up, with clusters for you to upgrade: shop on GKE, wiki on Vultr, and a fleet of {fleet_size}
across all vendors, labelled team=shop. Ctrl-C removes everything.

Console:    {url}/
Swagger UI: {url}/docs
Token:      {token}

  export KRATCHET_URL={url} KRATCHET_TOKEN={token} SIM={simulator} REPLICA={replica}

One cluster:

  curl -s -H "Authorization: Bearer $KRATCHET_TOKEN" $KRATCHET_URL/v1/clusters/wiki/plan -d '{{"version": "1.34"}}'
  curl -s -H "Authorization: Bearer $KRATCHET_TOKEN" $KRATCHET_URL/v1/clusters/wiki/upgrades -d '{{"version": "1.34"}}'
  curl -s -H "Authorization: Bearer $KRATCHET_TOKEN" "$KRATCHET_URL/v1/upgrades?cluster=wiki"
  curl -s "$SIM/_sim/ledger?cluster=wiki"

The fleet, in stages (docs/campaign.md has a longer example):

  curl -s -H "Authorization: Bearer $KRATCHET_TOKEN" $KRATCHET_URL/v1/rollouts -d '{{"name": "first", "selector": "team=shop", "upgrade": {{"version": "1.34"}}, "stages": [{{"name": "canary", "selector": "env=dev", "max_parallel": 12, "soak": "5s"}}, {{"name": "prod", "selector": "env=prod", "max_parallel": "50%"}}]}}'
  curl -s -H "Authorization: Bearer $KRATCHET_TOKEN" $KRATCHET_URL/v1/rollouts
  curl -s -H "Authorization: Bearer $KRATCHET_TOKEN" $KRATCHET_URL/v1/summary
"#
        );
        Ok(())
    }
}
