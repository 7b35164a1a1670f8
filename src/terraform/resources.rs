//! Interprets a Terraform resource's attributes as a cluster, a pool or an add-on, using its
//! provider's schema.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::vendors::{
    PROFILES, Profile,
    terraform::{Ids, PoolName, PoolSchema, Provider, Role, attribute, text},
};

/// A resource of a cluster, with its values either before or after a change.
#[derive(Clone, Copy)]
pub(super) struct ManagedResource<'a> {
    pub vendor: &'static str,
    pub provider: &'static Provider,
    pub role: Role,
    /// Whether the resource only edits its cluster or pool, and does not own it.
    pub is_editor: bool,
    pub values: &'a Value,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterRef {
    pub vendor: &'static str,
    pub vendor_ref: String,
}

/// A pool, as a resource of its own or as a block of its cluster's.
#[derive(Clone)]
pub(super) struct Pool<'a> {
    pub name: &'a str,
    pub schema: &'static PoolSchema,
    pub values: &'a Value,
    /// The block's name. It is empty if the pool's attributes are on the resource itself.
    pub block: &'static str,
    /// What goes before its attributes' paths, such as `node_pool.0.`.
    pub prefix: String,
}

/// The few attributes that can tell what a resource is, without parsing the rest.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Identifiers {
    id: Value,
    arn: Value,
    self_link: Value,
    resource_id: Value,
    parent_id: Value,
    name: Value,
    r#type: Value,
}

impl Identifiers {
    /// Attributes that are no object identify nothing.
    pub fn of(raw: &RawValue) -> Self {
        serde_json::from_str(raw.get()).unwrap_or_default()
    }

    /// What a resource of the undescribed type `kind` is, if the form of its id tells.
    pub fn recognise(&self, kind: &str) -> Option<(Role, ClusterRef)> {
        let ids = || [&self.id, &self.arn, &self.self_link].into_iter().filter_map(Value::as_str);
        vendors_for(kind).find_map(|profile| {
            let Ids::Telling(identify) = profile.terraform.ids else { return None };
            let (role, vendor_ref) = ids().find_map(identify).filter(|it| it.0 != Role::Addon)?;
            Some((role, ClusterRef { vendor: profile.name, vendor_ref }))
        })
    }

    /// The clusters that the resource would be, at each vendor whose ids tell nothing.
    pub fn candidates(&self, kind: &str) -> Vec<ClusterRef> {
        let opaque = vendors_for(kind).filter(|it| matches!(it.terraform.ids, Ids::Opaque));
        let at = |profile: &Profile| {
            let reference = profile.terraform.providers[0].cluster.reference;
            Some(ClusterRef {
                vendor: profile.name,
                vendor_ref: reference(&json!({"id": self.id}))?,
            })
        };
        opaque.filter_map(at).collect()
    }
}

fn vendors_for(kind: &str) -> impl Iterator<Item = &'static Profile> {
    let is_attachment = PROFILES.iter().any(|it| it.terraform.attachments.contains(&kind));
    PROFILES.into_iter().filter(move |_| !is_attachment)
}

/// Each way in which a provider uses the type `kind`.
fn schemas(kind: &str) -> impl Iterator<Item = (&'static Profile, &'static Provider, Role)> {
    let providers = PROFILES
        .into_iter()
        .flat_map(|profile| profile.terraform.providers.iter().map(move |it| (profile, it)));
    providers.flat_map(move |(profile, provider)| {
        let types = [
            (Role::Cluster, provider.cluster.types),
            (Role::Pool, provider.pool_types),
            (Role::Addon, provider.addon.as_ref().map_or(&[][..], |it| it.types)),
        ];
        let roles = types.into_iter().filter(move |(_, types)| types.contains(&kind));
        roles.map(move |(role, _)| (profile, provider, role))
    })
}

/// Whether a provider's schema describes this resource.
pub(super) fn is_described(kind: &str, raw: Option<&RawValue>) -> bool {
    let Some((_, provider, _)) = schemas(kind).next() else { return false };
    provider.generic.is_none()
        || raw.map(Identifiers::of).is_some_and(|it| {
            let outline = json!({
                "id": it.id, "resource_id": it.resource_id, "parent_id": it.parent_id, "name": it.name, "type": it.r#type,
            });
            ManagedResource::of(kind, &outline).is_some()
        })
}

/// Parses an attribute that the provider holds as JSON text, so that paths lead into it.
pub(super) fn decode_attributes(kind: &str, mut values: Value) -> Value {
    let generic = schemas(kind).find_map(|(_, provider, _)| provider.generic.as_ref());
    if let Some(encoded) = generic.and_then(|it| values.get_mut(it.encoded))
        && let Some(Ok(decoded)) = encoded.as_str().map(serde_json::from_str)
    {
        *encoded = decoded;
    }
    values
}

impl<'a> ManagedResource<'a> {
    /// `None` for a resource that no provider's schema describes.
    pub fn of(kind: &str, values: &'a Value) -> Option<Self> {
        let mut readings = schemas(kind).map(|(profile, provider, role)| {
            let is_editor = provider.generic.as_ref().is_some_and(|it| it.editors.contains(&kind));
            Self { vendor: profile.name, provider, role, is_editor, values }
        });
        readings.find(|it| it.provider.generic.is_none() || it.cluster().is_some())
    }

    pub fn cluster(&self) -> Option<ClusterRef> {
        let reference = match self.role {
            Role::Cluster => self.provider.cluster.reference,
            Role::Pool => self.provider.cluster_of_pool,
            Role::Addon => self.provider.addon.as_ref()?.cluster,
        };
        Some(ClusterRef { vendor: self.vendor, vendor_ref: reference(self.values)? })
    }

    pub fn name(&self) -> Option<&'a str> {
        text(self.values, self.provider.cluster.name)
    }

    pub fn pools(&self) -> Vec<Pool<'a>> {
        let provider = self.provider;
        let pool = |block, prefix, schema: &'static PoolSchema, values| {
            let name = match schema.name {
                PoolName::At(path) => text(values, path).unwrap_or_default(),
                PoolName::Always(name) => name,
            };
            Pool { name, schema, values, block, prefix }
        };
        match self.role {
            Role::Cluster => {}
            Role::Pool => return vec![pool("", String::new(), &provider.pool, self.values)],
            Role::Addon => return Vec::new(),
        }
        let mut pools = Vec::new();
        for (block, schema) in provider.cluster.pools {
            match attribute(self.values, block) {
                Value::Array(blocks) => pools.extend(
                    blocks
                        .iter()
                        .enumerate()
                        .map(|(index, it)| pool(*block, format!("{block}.{index}."), schema, it)),
                ),
                Value::Object(_) => pools.push(pool(*block, String::new(), schema, self.values)),
                _ => {}
            }
        }
        pools
    }
}
