//! The calls that make up a look at a cluster, at its location's versions, and at an operation.

use std::{collections::HashSet, sync::Arc, time::Instant};

use serde::de::DeserializeOwned;

use super::{Gke, address::Address, endpoints::*, incomplete, reading, wire};
use crate::{
    domain::{Fault, Observation, VendorError},
    vendors::{
        Progress,
        transport::{Call, Endpoint, shared_since},
    },
};

pub struct Look {
    pub cluster: wire::Cluster,
    pub observed: Observation,
    /// The names of the cluster's own.
    pub operations: Vec<String>,
    /// Whether those are all that it has had since it was made.
    pub has_whole_history: bool,
    /// Whether each operation that has ended is known to have done so before the cluster was read.
    pub is_settled: bool,
}

impl Gke {
    /// `within` is the path's parameters after the project.
    pub(super) async fn read<T: DeserializeOwned>(
        &self,
        endpoint: &'static Endpoint,
        within: &[&str],
    ) -> Result<T, VendorError> {
        self.api.read(Call::new(endpoint, &[&[self.project.as_str()], within].concat())).await
    }

    pub(super) async fn cluster(&self, address: Address<'_>) -> Result<wire::Cluster, VendorError> {
        self.read(&CLUSTER, &[address.location, address.name]).await
    }

    /// A cluster's own fields do not tell of work that is under way or has failed, so its operations
    /// are read too: second, so that any operation behind a version that it shows is in the list.
    /// `ended` is one that has just been seen to end.
    pub(super) async fn look(
        &self,
        address: Address<'_>,
        ended: Option<&str>,
    ) -> Result<Look, VendorError> {
        let earlier = self.operations.kept(address.location, None).await;
        let cluster = self.cluster(address).await?;
        let list = self.operations_now(address).await?;
        // A failed roll, or work under way, may be in the part that is missing.
        if !list.missing_zones.is_empty() {
            return Err(incomplete("operations"));
        }

        let ended_earlier: HashSet<_> =
            earlier.iter().flat_map(|it| it.ended_on(address)).chain(ended).collect();
        let is_settled = list.ended_on(address).all(|name| ended_earlier.contains(name));
        let own = list.operations.iter().filter(|it| it.is_on(address));
        Ok(Look {
            observed: reading::observation(address, &cluster, &list.operations),
            operations: own.map(|it| it.name.clone()).collect(),
            has_whole_history: cluster.create_time.parse().is_ok_and(|it| list.reaches_back_to(it)),
            is_settled,
            cluster,
        })
    }

    /// A list that is asked for from now on. Clusters that want one together share it.
    pub(super) async fn operations_now(
        &self,
        address: Address<'_>,
    ) -> Result<Arc<wire::OperationList>, VendorError> {
        let read = async { self.read(&OPERATIONS, &[address.location]).await };
        let list = self.operations.get(address.location, Instant::now(), read).await;
        list.map_err(VendorError::beside_the_cluster)
    }

    pub(super) async fn versions(
        &self,
        address: Address<'_>,
        since: Instant,
    ) -> Result<Arc<wire::ServerConfig>, VendorError> {
        let read = async {
            let config: wire::ServerConfig = self.read(&SERVER_CONFIG, &[address.location]).await?;
            if config.is_empty() { Err(incomplete("versions")) } else { Ok(config) }
        };
        let config = self.versions.get(address.location, since, read).await;
        config.map_err(VendorError::beside_the_cluster)
    }

    /// Every look lists the location's operations, so in a fleet most polls need no call of their own.
    pub(super) async fn progress(
        &self,
        address: Address<'_>,
        name: &str,
    ) -> Result<Progress, VendorError> {
        let list = self.operations.kept(address.location, Some(shared_since())).await;
        if let Some(listed) = list.iter().flat_map(|it| &it.operations).find(|it| it.name == name) {
            return Ok(listed.progress());
        }
        match self.read::<wire::Operation>(&OPERATION, &[address.location, name]).await {
            Ok(operation) => Ok(operation.progress()),
            Err(error) if error.fault == Fault::NotFound => {
                Ok(Progress::Unknown(format!("GKE does not show the operation {name}")))
            }
            Err(error) => Err(error),
        }
    }
}
