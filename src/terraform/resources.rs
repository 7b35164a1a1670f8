//! Interprets a Terraform resource's attributes as a cluster or a pool, using its vendor's schema.

use serde_json::Value;

use crate::vendors::{
    PROFILES, Profile,
    terraform::{PoolName, PoolSchema, attribute, text},
};

/// A cluster or pool resource, with its values either before or after a change.
#[derive(Clone, Copy)]
pub struct ManagedResource<'a> {
    pub(super) profile: &'static Profile,
    pub is_cluster: bool,
    pub(super) values: &'a Value,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterRef {
    pub vendor: &'static str,
    pub vendor_ref: String,
}

/// A pool, as a resource of its own or as a block of its cluster's.
pub(super) struct Pool<'a> {
    pub name: &'a str,
    pub schema: &'static PoolSchema,
    pub values: &'a Value,
    /// The block's name. It is empty if the pool's attributes are on the resource itself.
    pub block: &'static str,
    /// What goes before its attributes' paths, such as `node_pool.0.`.
    pub prefix: String,
}

impl<'a> ManagedResource<'a> {
    /// `None` for a resource type that is neither a cluster nor a pool.
    pub fn of(kind: &str, values: &'a Value) -> Option<Self> {
        PROFILES.into_iter().find_map(|profile| {
            let is_cluster = profile.terraform.cluster.types.contains(&kind);
            (is_cluster || profile.terraform.pool_types.contains(&kind)).then_some(Self {
                profile,
                is_cluster,
                values,
            })
        })
    }

    pub fn cluster(&self) -> Option<ClusterRef> {
        let provider = self.profile.terraform;
        let reference =
            if self.is_cluster { provider.cluster.reference } else { provider.cluster_of_pool };
        Some(ClusterRef { vendor: self.profile.name, vendor_ref: reference(self.values)? })
    }

    pub fn name(&self) -> Option<&'a str> {
        text(self.values, self.profile.terraform.cluster.name)
    }

    pub(super) fn pools(&self) -> Vec<Pool<'a>> {
        let provider = self.profile.terraform;
        let pool = |block, prefix, schema: &'static PoolSchema, values| {
            let name = match schema.name {
                PoolName::At(path) => text(values, path).unwrap_or_default(),
                PoolName::Always(name) => name,
            };
            Pool { name, schema, values, block, prefix }
        };
        if !self.is_cluster {
            return vec![pool("", String::new(), &provider.pool, self.values)];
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
