//! The cluster and Neutron as they are now.

use crate::harness::*;
use crate::soak::objects::*;
use crate::soak::stage::Stage;

pub struct State {
    pub objects: Vec<Value>,
    pub networks: Vec<Value>,
    pub subnets: Vec<Value>,
    pub ports: Vec<Value>,
}

impl State {
    pub fn read(stage: &Stage) -> Self {
        let [networks, subnets, ports] = ["networks", "subnets", "ports"].map(|name| stage.in_neutron(name));
        Self { objects: stage.objects(), networks, subnets, ports }
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |object| is(object, kind))
    }

    pub fn children(&self, parent: &Value) -> Vec<&Value> {
        self.objects.iter().filter(|object| parent_of(object) == Some(uid(parent))).collect()
    }
}
