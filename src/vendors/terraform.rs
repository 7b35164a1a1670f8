//! Describes the cluster, node pool and add-on resources of each vendor's Terraform providers. An
//! attribute is named by a dotted path, such as `node_config.0.image_type`.

use serde_json::Value;

use crate::domain::{Observation, Pool, Version};

type Names = &'static [&'static str];

/// Gets a reference to a resource's cluster from its attributes, in a form that `locate` accepts.
type Reference = fn(&Value) -> Option<String>;

pub struct Terraform {
    /// The first is the usual one, whose attributes the pins name.
    pub providers: &'static [Provider],
    pub ids: Ids,
    /// Types that have their cluster's id as their own, but whose deletion leaves the cluster alone.
    pub attachments: Names,
    /// Tells users what `terraform apply` does if the configuration still pins a version that the
    /// cluster has been upgraded from.
    pub stale_pin: &'static str,
}

/// How a cluster or a pool is recognised in a resource of a type that no provider here describes.
pub enum Ids {
    /// The form of the id shows what it names, and in which cluster.
    Telling(fn(&str) -> Option<(Role, String)>),
    /// A cluster's id is its `vendor_ref`, and only Kratchet's records show that it is one.
    Opaque,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Cluster,
    Pool,
    Addon,
}

pub struct Provider {
    pub cluster: ClusterSchema,
    pub pool_types: Names,
    pub cluster_of_pool: Reference,
    pub pool: PoolSchema,
    pub addon: Option<AddonSchema>,
    pub generic: Option<Generic>,
}

/// A provider whose few types stand for every resource of a cloud. Such a resource is a cluster or a
/// pool only if it has a reference.
pub struct Generic {
    /// An attribute that older versions of the provider hold as JSON text.
    pub encoded: &'static str,
    /// Types that only edit a resource that exists. Creating one is a change, and deleting it is none.
    pub editors: Names,
}

pub struct AddonSchema {
    pub types: Names,
    pub cluster: Reference,
    pub name: &'static str,
    pub version: &'static str,
}

pub struct ClusterSchema {
    /// The Terraform resource types. The first is the usual one.
    pub types: Names,
    pub reference: Reference,
    pub name: &'static str,
    pub version: &'static str,
    pub pinned_as: Pin,
    /// The attribute with the running version, if `version` holds only the requested one.
    pub running_version: Option<&'static str>,
    /// The nested blocks that each define a pool. An empty path means the cluster resource itself.
    pub pools: &'static [(&'static str, PoolSchema)],
    /// A boolean attribute that deletes a pool when it is set to true.
    pub deletes_a_pool: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pin {
    Exact,
    Minor,
    /// A minor version while the vendor's automatic upgrades are on, and otherwise an exact one.
    MinorIfAutoUpgraded,
    /// A minimum: the provider upgrades the cluster to it, and never downgrades.
    Floor,
}

pub struct PoolSchema {
    pub name: PoolName,
    pub version: Option<&'static str>,
    pub image_type: Option<&'static str>,
    pub image_release: Option<&'static str>,
    pub template: Option<TemplateSchema>,
    /// Attributes whose change deletes and recreates the pool, although Terraform's plan says
    /// "update".
    pub rotated_by: Names,
    /// Whether any update of a pool that pins no version also upgrades it to its cluster's.
    pub catches_up_on_update: bool,
    /// Families of image types. A change between images of these families is made in place, and any
    /// other change of image recreates the pool.
    pub images_in_place: Option<Names>,
}

/// A launch template whose version chooses a pool's image. The pool's image release is then
/// `id:version`.
#[derive(Clone, Copy)]
pub struct TemplateSchema {
    pub id: &'static str,
    pub version: &'static str,
    pub chooses_image: fn(&Value) -> bool,
}

pub enum PoolName {
    At(&'static str),
    Always(&'static str),
}

impl PoolSchema {
    pub const fn named_by(attribute: &'static str) -> Self {
        Self {
            name: PoolName::At(attribute),
            version: None,
            image_type: None,
            image_release: None,
            template: None,
            rotated_by: &[],
            catches_up_on_update: false,
            images_in_place: None,
        }
    }
}

pub fn attribute<'a>(values: &'a Value, path: &str) -> &'a Value {
    let pointer: String = path.split_terminator('.').flat_map(|part| ["/", part]).collect();
    values.pointer(&pointer).unwrap_or(&Value::Null)
}

pub fn text<'a>(values: &'a Value, path: &str) -> Option<&'a str> {
    attribute(values, path).as_str().filter(|text| !text.is_empty())
}

/// Fills the `{}` placeholders of `form` with the attributes at `paths`.
pub(super) fn filled(form: &str, values: &Value, paths: &[&str]) -> Option<String> {
    paths
        .iter()
        .try_fold(form.to_owned(), |form, path| Some(form.replacen("{}", text(values, path)?, 1)))
}

/// A value that the Terraform configuration should have in order to match the cluster.
pub struct Pinned {
    pub resource: &'static str,
    pub node_pool: Option<String>,
    pub addon: Option<String>,
    /// What the attribute holds, in words that are the same at every vendor.
    pub holds: &'static str,
    pub attribute: &'static str,
    pub value: String,
}

impl Provider {
    /// Formats a version the way that this provider's configuration writes it.
    pub fn spell(&self, version: &Version, auto_upgrades: bool) -> String {
        match self.cluster.pinned_as {
            Pin::Minor => version.minor().to_string(),
            Pin::MinorIfAutoUpgraded if auto_upgrades => version.minor().to_string(),
            Pin::Exact | Pin::Floor | Pin::MinorIfAutoUpgraded => version.to_string(),
        }
    }

    /// The versions and images that a configuration needs in order to match the cluster.
    pub fn pins(&self, observed: &Observation) -> Vec<Pinned> {
        let version = |resource, attribute, value| Pinned {
            resource,
            node_pool: None,
            addon: None,
            holds: "version",
            attribute,
            value,
        };
        let (cluster, spell) =
            (&self.cluster, |it: &Version| self.spell(it, observed.auto_upgrades));
        let running = observed.control_plane.version.iter();
        let mut pins: Vec<_> =
            running.map(|it| version(cluster.types[0], cluster.version, spell(it))).collect();
        pins.extend(observed.pools.iter().flat_map(|pool| self.pins_of_pool(pool, spell)));
        if let Some(schema) = &self.addon {
            pins.extend(observed.addons.iter().map(|addon| Pinned {
                addon: Some(addon.name.clone()),
                ..version(schema.types[0], schema.version, addon.version.to_string())
            }));
        }
        pins
    }

    fn pins_of_pool(&self, pool: &Pool, spell: impl Fn(&Version) -> String) -> Vec<Pinned> {
        let (schema, release) = (&self.pool, pool.image_release.as_deref());
        // A release that does not begin with a digit is a custom image. EKS refuses a version or a
        // release for such a pool.
        let is_custom = schema.template.is_some()
            && release.is_some_and(|it| !it.starts_with(char::is_numeric));
        let values = if is_custom {
            let number = release.and_then(|it| it.split_once(':')).map(|(_, it)| it.to_owned());
            vec![("launch_template_version", schema.template.map(|it| it.version), number)]
        } else {
            vec![
                ("version", schema.version, pool.version.as_ref().map(spell)),
                ("image_type", schema.image_type, pool.image_type.clone()),
                ("image_release", schema.image_release, pool.image_release.clone()),
            ]
        };
        let pin = |(holds, attribute, value): (_, Option<_>, Option<_>)| {
            Some(Pinned {
                resource: self.pool_types[0],
                node_pool: Some(pool.name.clone()),
                addon: None,
                holds,
                attribute: attribute?,
                value: value?,
            })
        };
        values.into_iter().filter_map(pin).collect()
    }
}
