//! The calls that make up a look at a cluster, at what it is offered, and at its updates.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Eks,
    endpoints::*,
    errors,
    groups::{Around, READ_AROUND_A_STEP},
    offers::{Catalogue, RULES},
    reading::Look,
    releases::{Parameters, Published, Stops},
    rolls::OLD_UPDATES_PER_LOOK,
    updates::narrowed,
    wire,
};
use crate::{
    domain::{Addons, Fault, Request, Resource, Step, Survey, VendorError},
    vendors::{
        Focus,
        session::{all_pages, unless_gone},
        transport::{Call, Endpoint, fresh_since, shared_since},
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

    async fn names(
        &self,
        cluster: &str,
        list: &'static Endpoint,
    ) -> Result<Vec<String>, VendorError> {
        self.all(|| Call::new(list, &[cluster])).await
    }

    /// EKS lists only names, so each part takes a call of its own. `None` if it is gone.
    async fn part<T: DeserializeOwned>(
        &self,
        cluster: &str,
        name: &String,
        list: &'static Endpoint,
        one: &'static Endpoint,
    ) -> Result<Option<T>, VendorError> {
        match self.describe(Call::new(one, &[cluster, name])).await {
            // One stray 404 must not take a part out of the plan.
            Err(error)
                if error.fault == Fault::NotFound
                    && !self.names(cluster, list).await?.contains(name) =>
            {
                Ok(None)
            }
            read => read.map(Some).map_err(VendorError::beside_the_cluster),
        }
    }

    pub(super) async fn look(
        &self,
        name: &str,
        around: Option<Around<'_>>,
    ) -> Result<Look, VendorError> {
        let cluster: wire::Cluster = self.describe(Call::new(&CLUSTER, &[name])).await?;
        let identity = cluster.identity();
        let mut look = Look {
            region: self.identity.region.clone(),
            cluster,
            groups: Vec::new(),
            recalled: Vec::new(),
            addons: Vec::new(),
        };
        if !look.cluster.connector_config.is_null() {
            return Ok(look);
        }

        // A step's own looks are frequent, and leave the groups' old updates to the others.
        let mut allowance = if around.is_some() { 0 } else { OLD_UPDATES_PER_LOOK };
        let around = around
            .filter(|it| it.known.identity == identity && self.read_whole.contains_key(&identity));
        let mut recalled = around.map(Around::recalled).unwrap_or_default();
        // A group that has been added meanwhile is found by the next whole look.
        let listed = match around.filter(|_| !recalled.is_empty()) {
            Some(around) => around.known.pools.iter().map(|it| it.name.clone()).collect(),
            None => self.names(name, &GROUPS).await?,
        };
        look.recalled = recalled.iter().map(|it| it.nodegroup_name.clone()).collect();
        for group in &listed {
            look.groups.extend(match recalled.iter().position(|it| it.nodegroup_name == *group) {
                Some(at) => Some(recalled.swap_remove(at)),
                None => self.part(name, group, &GROUPS, &GROUP).await?,
            });
        }
        for group in look.groups.iter_mut().filter(|it| !look.recalled.contains(&it.nodegroup_name))
        {
            group.last_roll = self.last_roll(name, group, &mut allowance).await?;
        }
        if look.recalled.is_empty() && listed.len() > READ_AROUND_A_STEP {
            self.read_whole.insert(identity, ()).await;
        }
        for addon in &self.names(name, &ADDONS).await? {
            look.addons.extend(self.part::<wire::Addon>(name, addon, &ADDONS, &ADDON).await?);
        }
        Ok(look)
    }

    /// For the checks and the way in, which follow a look.
    pub(super) async fn as_surveyed(&self, name: &str) -> Result<wire::Cluster, VendorError> {
        match self.looks.last(name).await {
            Some(look) => Ok(look.cluster.clone()),
            None => self.describe(Call::new(&CLUSTER, &[name])).await,
        }
    }

    pub(super) async fn survey_of(
        &self,
        name: &str,
        look: &Look,
        request: &Request,
        focus: Option<Focus<'_>>,
    ) -> Result<Survey, VendorError> {
        let offers = self.catalogue(name, look, request, focus).await?.offers(look);
        Ok(Survey { observed: look.observation(), offers, rules: RULES, memo: Value::Null })
    }

    /// The region's lists are shared, but for the one that offers the next step's target.
    async fn catalogue(
        &self,
        name: &str,
        look: &Look,
        request: &Request,
        focus: Option<Focus<'_>>,
    ) -> Result<Catalogue, VendorError> {
        let next = focus.and_then(|it| it.pending.first()).map(Step::resource);
        let since = |is_for_next: bool| if is_for_next { fresh_since() } else { shared_since() };
        let versions = self.all(|| Call::new(&VERSIONS, &[]));
        let versions = self.versions.get("", since(next == Some(Resource::ControlPlane)), versions);
        let mut catalogue = Catalogue { versions: versions.await?, ..Catalogue::default() };

        if request.covers_control_plane() && look.cluster.connector_config.is_null() {
            // They only give a plan a warning.
            if focus.is_none() {
                catalogue.fargate_profiles = match self.names(name, &FARGATE_PROFILES).await {
                    Err(error) if errors::is_denial(&error) => Vec::new(),
                    listed => listed?,
                };
            }
            let addons = look.addons.iter().filter(|_| request.addons == Addons::Required);
            for addon in addons.map(|it| it.addon_name.as_str()) {
                let read = self.all(|| Call::new(&ADDON_VERSIONS, &[]).query("addonName", addon));
                let since = since(next == Some(Resource::Addon(addon)));
                let listed = self.addon_versions.get(addon, since, read).await?;
                catalogue.addons.extend(listed.iter().cloned());
                catalogue.asked_addons.push(addon.to_owned());
            }
        }
        let (stops, mut read) =
            (Stops::of(look, request, &catalogue.supported_minors()), Parameters::new());
        for parameter in stops.parameters() {
            let since = since(matches!(next, Some(Resource::Pool(_))));
            let published =
                match self.releases.get(&parameter, since, self.published(&parameter)).await {
                    // A private network may have an endpoint for EKS and none for SSM. The plan warns.
                    Err(error)
                        if error.fault == Fault::NotSent && !request.may_refresh_images() =>
                    {
                        Published::Unreachable
                    }
                    published => Published::clone(&*published?),
                };
            read.insert(parameter, published);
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
