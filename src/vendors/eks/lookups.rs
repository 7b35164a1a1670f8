//! The calls that make up a look at a cluster, at what it is offered, and at its updates.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Eks,
    endpoints::*,
    errors,
    offers::Catalogue,
    reading::Look,
    releases::{Parameters, Published, Stops},
    updates::narrowed,
    wire,
};
use crate::{
    domain::{Addons, Fault, Request, Step, VendorError},
    vendors::{
        session::{all_pages, unless_gone},
        transport::{Call, Endpoint},
    },
};

impl Eks {
    pub(super) async fn describe<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
    ) -> Result<T, VendorError> {
        Ok(self.api.read::<wire::Described<T>>(call).await?.it)
    }

    pub(super) async fn all<'a, T: DeserializeOwned>(
        &self,
        call: impl Fn() -> Call<'a>,
    ) -> Result<Vec<T>, VendorError> {
        let pages = all_pages(|token| {
            let call = call();
            async move {
                let call = call.query("maxResults", "100").query("nextToken", token.as_deref());
                let page: wire::Page<T> = self.api.read(call).await?;
                Ok((page.items.unwrap_or_default(), page.next_token))
            }
        });
        pages.await.map_err(VendorError::beside_the_cluster)
    }

    /// EKS lists only names, so each part takes a call of its own.
    async fn parts<T: DeserializeOwned>(
        &self,
        cluster: &str,
        list: &'static Endpoint,
        one: &'static Endpoint,
    ) -> Result<Vec<T>, VendorError> {
        let names = || self.all::<String>(|| Call::new(list, &[cluster]));
        let mut parts = Vec::new();
        for name in names().await? {
            match self.describe(Call::new(one, &[cluster, &name])).await {
                // One stray 404 must not take a part out of the plan.
                Err(error) if error.fault == Fault::NotFound && !names().await?.contains(&name) => {
                }
                read => parts.push(read.map_err(VendorError::beside_the_cluster)?),
            }
        }
        Ok(parts)
    }

    pub(super) async fn look(&self, name: &str) -> Result<Look, VendorError> {
        let cluster: wire::Cluster = self.describe(Call::new(&CLUSTER, &[name])).await?;
        let mut look = Look {
            region: self.identity.region.clone(),
            cluster,
            groups: Vec::new(),
            addons: Vec::new(),
        };
        if look.cluster.connector_config.is_null() {
            look.groups = self.parts(name, &GROUPS, &GROUP).await?;
            look.addons = self.parts(name, &ADDONS, &ADDON).await?;
        }
        Ok(look)
    }

    pub(super) async fn catalogue(
        &self,
        name: &str,
        look: &Look,
        request: &Request,
    ) -> Result<Catalogue, VendorError> {
        let mut catalogue = Catalogue {
            versions: self.all(|| Call::new(&VERSIONS, &[])).await?,
            ..Catalogue::default()
        };
        if request.covers_control_plane() && look.cluster.connector_config.is_null() {
            catalogue.fargate_profiles =
                match self.all(|| Call::new(&FARGATE_PROFILES, &[name])).await {
                    Err(error) if errors::is_denial(&error) => Vec::new(),
                    listed => listed?,
                };
            for addon in look.addons.iter().filter(|_| request.addons == Addons::Required) {
                let call =
                    || Call::new(&ADDON_VERSIONS, &[]).query("addonName", &*addon.addon_name);
                catalogue.addons.extend(self.all(call).await?);
            }
        }
        let (stops, mut read) =
            (Stops::of(look, request, &catalogue.supported_minors()), Parameters::new());
        for parameter in stops.parameters() {
            read.insert(parameter.clone(), self.published(&parameter).await?);
        }
        catalogue.newest_releases = stops.newest_releases(&read);
        Ok(catalogue)
    }

    /// Trouble that may pass is an error, since a plan made without the release would not pin it.
    async fn published(&self, parameter: &str) -> Result<Published, VendorError> {
        let call = Call::new(&GET_PARAMETER, &[]).json(json!({"Name": parameter}));
        match self.ssm.read::<Value>(call).await {
            Ok(answer) => {
                let release = answer["Parameter"]["Value"].as_str().map(str::to_owned);
                Ok(release.map_or(Published::Absent, Published::Release))
            }
            Err(error) if errors::is_denial(&error) => Ok(Published::Denied),
            Err(error) if matches!(error.fault, Fault::Refused | Fault::NotFound) => {
                Ok(Published::Absent)
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn update_ids(
        &self,
        cluster: &str,
        step: &Step,
    ) -> Result<Vec<String>, VendorError> {
        self.all(|| narrowed(Call::new(&UPDATES, &[cluster]), step)).await
    }

    pub(super) async fn update(
        &self,
        cluster: &str,
        step: &Step,
        id: &str,
    ) -> Result<Option<wire::Update>, VendorError> {
        unless_gone(self.describe(narrowed(Call::new(&UPDATE, &[cluster, id]), step)).await)
    }
}
