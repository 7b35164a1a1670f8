//! The calls that read clusters, their offers and their credentials.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::SecondsFormat;
use serde::de::DeserializeOwned;

use super::{DigitalOcean, audit, endpoints::*, offers, wire};
use crate::{
    domain::{Fault, Intent, Survey, VendorError, VendorMessage},
    vendors::{Kubeconfig, kubeconfig::unusable, session::numbered_pages, transport::Call},
};

/// The most that DigitalOcean allows.
pub const PAGE_SIZE: usize = 200;
/// DigitalOcean's default is a week.
const TOKEN_LIFETIME: Duration = Duration::from_hours(1);
/// Short of the lifetime, so that a token does not expire during the checks.
pub const TOKEN_REUSE: Duration = Duration::from_mins(55);

impl DigitalOcean {
    pub(super) async fn cluster(&self, id: &str) -> Result<Arc<wire::Cluster>, VendorError> {
        let read = async {
            let envelope: wire::ClusterEnvelope = self.api.read(Call::new(&CLUSTER, &[id])).await?;
            Ok(envelope.kubernetes_cluster)
        };
        self.clusters.read_and_cache(id, read).await
    }

    /// Pages are counted here. The list's own link to the next page is a whole URL, and the token
    /// is never sent to an address that came in a response. Only what `keep` makes of each cluster
    /// outlives its page.
    pub(super) async fn all_clusters<T: DeserializeOwned, U>(
        &self,
        keep: fn(T) -> U,
    ) -> Result<Vec<U>, VendorError> {
        let page = |page: String| async move {
            let size = PAGE_SIZE.to_string();
            let call = Call::new(&CLUSTERS, &[]).query("page", &*page).query("per_page", &*size);
            let list: wire::ClusterList<T> = self.api.read(call).await?;
            Ok((
                list.kubernetes_clusters.into_iter().flatten().map(keep).collect(),
                list.meta.total,
            ))
        };
        numbered_pages(page).await.map_err(VendorError::for_other_resource)
    }

    /// The versions that a new cluster can have.
    pub(super) async fn catalogue(
        &self,
        since: Option<Instant>,
    ) -> Result<Arc<Vec<String>>, VendorError> {
        let read = async {
            let envelope: wire::OptionsEnvelope = self.api.read(Call::new(&OPTIONS, &[])).await?;
            let slugs = wire::slugs(envelope.options.versions);
            audit::versions("options.versions.slug", &slugs);
            Ok(slugs)
        };
        self.catalogue.get("", since, read).await.map_err(VendorError::for_other_resource)
    }

    pub(super) async fn read_survey(
        &self,
        id: &str,
        catalogue_since: Option<Instant>,
    ) -> Result<Survey, VendorError> {
        let catalogue = self.catalogue(catalogue_since).await?;
        // The cluster is read last, so that the state which a write depends on is as fresh as
        // possible. Only that read can show that the cluster is gone.
        let upgrades = match self.api.read::<wire::Upgrades>(Call::new(&UPGRADES, &[id])).await {
            Err(error) if error.fault != Fault::NotFound => return Err(error),
            upgrades => upgrades,
        };
        let cluster = self.cluster(id).await?;
        let upgrades = upgrades.map_err(VendorError::for_other_resource)?;
        let offered = wire::slugs(upgrades.available_upgrade_versions.unwrap_or_default());
        audit::versions("available_upgrade_versions.slug", &offered);
        Ok(offers::survey(&cluster, &offered, &catalogue))
    }

    /// What DigitalOcean last wrote about the cluster since the step began. This only adds detail to
    /// a message, so a read that fails is left out.
    pub(super) async fn last_status_message(&self, id: &str, intent: &Intent) -> Option<String> {
        let since = intent.created_at.to_rfc3339_opts(SecondsFormat::Secs, true);
        let call = Call::new(&STATUS_MESSAGES, &[id]).query("since", &*since);
        let all: wire::StatusMessages = self.api.read(call).await.ok()?;
        let last = all.messages.into_iter().flatten().max_by_key(|it| it.timestamp)?;
        let words = VendorMessage::new(None, last.message).shortened();
        Some(format!("DigitalOcean says: {}", words.message))
    }

    pub(super) async fn create_token(&self, id: &str) -> Result<Kubeconfig, VendorError> {
        let seconds = TOKEN_LIFETIME.as_secs().to_string();
        let call = Call::new(&CREDENTIALS, &[id]).query("expiry_seconds", &*seconds);
        let answer = self.api.call(call).await?.verbatim()?;
        let given: wire::Credentials = serde_json::from_value(answer).map_err(|_| unusable())?;
        let text = |field: Option<String>| field.filter(|it| !it.is_empty());
        Ok(Kubeconfig {
            token: text(given.token).map(Into::into),
            // A cluster from before DigitalOcean had tokens gives a client certificate.
            certificate: text(given.client_certificate_data),
            key: text(given.client_key_data).map(Into::into),
            ..Kubeconfig::with_token(&given.server, given.certificate_authority_data, "".into())?
        })
    }
}
