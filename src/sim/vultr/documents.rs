//! Builds the JSON of Vultr's clusters, pools and nodes. Depending on the switches, it reports an
//! upgrade's target early or hides that an upgrade is under way.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use super::switches::{
    STATUS_AFTER_FAILURE, STATUS_WHILE_UPGRADING, VERSION_CHANGES, VERSION_FIELD,
};
use crate::sim::{
    fleet::Fleet,
    kubernetes,
    model::{Cluster, Node, Pool},
    vendor::Site,
    version::Version,
    work::{Initiator, Stage, Work},
};

pub const ACTIVE: &str = "active";
const PENDING: &str = "pending";

pub fn shown_version<'a>(fleet: &'a Fleet, cluster: &'a Cluster) -> &'a Version {
    match cluster.switches.get(&VERSION_CHANGES) {
        "late" => &cluster.settled_version,
        "at_once" => fleet
            .live_work_on(cluster)
            .filter(|work| work.has_effect())
            .find_map(|work| work.change.version())
            .unwrap_or(&cluster.version),
        _ => &cluster.version,
    }
}

pub struct View<'a> {
    pub site: Site,
    pub fleet: &'a Fleet,
    pub cluster: &'a Cluster,
}

impl View<'_> {
    pub fn cluster(&self) -> Value {
        let cluster = self.cluster;
        let version = match cluster.switches.get(&VERSION_FIELD) {
            "empty" => "",
            _ => shown_version(self.fleet, cluster).as_str(),
        };
        json!({
            "id": cluster.id,
            "label": cluster.name,
            "region": cluster.location,
            "version": version,
            "status": self.cluster_status(),
            "date_created": timestamp(cluster.created_at),
            "ip": self.site.address.ip(),
            "endpoint": self.site.address,
            "cluster_subnet": "10.244.0.0/16",
            "service_subnet": "10.96.0.0/12",
            "ha_controlplanes": false,
            "firewall_group_id": "",
            "oidc": { "issuer_url": "", "client_id": "" },
            "vpcs": [],
            "node_pools": cluster.pools.iter().map(|pool| self.pool(pool)).collect::<Value>(),
        })
    }

    pub fn pool(&self, pool: &Pool) -> Value {
        let size = pool.nodes.len();
        let newest_node = pool.nodes.iter().map(|node| node.created_at).max();
        json!({
            "id": pool.id,
            "label": pool.name,
            "tag": "",
            "plan": "vc2-4c-8gb",
            "status": pool.forced_status.as_deref().unwrap_or(self.upgrade_status()),
            "date_created": timestamp(self.cluster.created_at),
            "date_updated": timestamp(newest_node.unwrap_or(self.cluster.created_at)),
            "node_quantity": size,
            "auto_scaler": false,
            "min_nodes": size,
            "max_nodes": size,
            "labels": {},
            "taints": [],
            "nodes": pool.nodes.iter().map(|node| self.node(pool, node)).collect::<Value>(),
        })
    }

    pub fn node(&self, pool: &Pool, node: &Node) -> Value {
        let upgrade = self.upgrade_under_way();
        let is_new = upgrade.is_some_and(|work| node.replaced_by == Some(work.id));
        let shows = !self.cluster.switches.is(&STATUS_WHILE_UPGRADING, ACTIVE);
        json!({
            "id": node.id,
            "label": format!("{}-{:08x}", pool.name, node.id.as_fields().0),
            "status": if is_new && shows { PENDING } else { ACTIVE },
            "date_created": timestamp(node.created_at),
            "ip": self.site.address.ip(),
        })
    }

    /// Vultr's real kubeconfig misspells its first key as `apiversion`, so this one does too.
    pub fn kubeconfig(&self) -> String {
        let text = kubernetes::kubeconfig(self.cluster, self.site, kubernetes::User::Certificate);
        BASE64_STANDARD.encode(text.replacen("apiVersion", "apiversion", 1))
    }

    fn cluster_status(&self) -> &str {
        let cluster = self.cluster;
        let mut live_work = self.fleet.live_work_on(cluster);
        if let Some(status) = &cluster.forced_status {
            status
        } else if live_work.any(|work| work.initiator == Initiator::Vendor) {
            PENDING
        } else if cluster.half_upgraded && !self.fleet.is_busy(cluster) {
            cluster.switches.get(&STATUS_AFTER_FAILURE)
        } else {
            self.upgrade_status()
        }
    }

    fn upgrade_status(&self) -> &'static str {
        let status = self.cluster.switches.get(&STATUS_WHILE_UPGRADING);
        match self.upgrade_under_way() {
            Some(_) if status != "nodes_pending" => status,
            _ => ACTIVE,
        }
    }

    fn upgrade_under_way(&self) -> Option<&Work> {
        self.fleet.live_work_on(self.cluster).find(|work| {
            work.stage == Stage::UnderWay && work.has_effect() && work.change.version().is_some()
        })
    }
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, false)
}
