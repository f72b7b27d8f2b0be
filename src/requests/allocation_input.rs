//! The fields of an allocation request.

use super::RequestInput;
use super::input::named;
use crate::values::text::given;
use crate::values::{Action, Allocation, AmountSet, AmountsInput, Ask, Name, Problems, Typed};

impl RequestInput {
    fn amounts(&self, set: AmountSet) -> &Option<AmountsInput> {
        match set {
            AmountSet::Entitlement => &self.entitlement,
            AmountSet::Ceiling => &self.ceiling,
            AmountSet::PerMember => &self.per_member,
        }
    }

    pub(super) fn fill_allocation(&mut self, allocation: &Allocation) {
        let name = |name: &Option<Name>| name.as_ref().map(Name::to_string);
        let names = |names: &[Name]| (!names.is_empty()).then(|| names.iter().map(Name::to_string).collect());
        (self.action, self.priority_factor) = (Some(allocation.action), allocation.priority_factor.map(Typed::of));
        (self.account, self.qos, self.parent) =
            (name(&allocation.account), name(&allocation.qos), name(&allocation.parent));
        (self.add_members, self.remove_members) = (names(&allocation.users), names(&allocation.leaving));
        self.budget = (!allocation.budget.is_empty()).then(|| allocation.budget.into());
        [self.entitlement, self.ceiling, self.per_member] = AmountSet::ALL.map(|set| {
            let mut input = AmountsInput::default();
            allocation.amounts.get(&set)?.iter().for_each(|(resource, amount)| input.set(resource, *amount));
            Some(input)
        });
    }

    /// `members` are the share's as they are, which a whole new list is compared with.
    pub(super) fn allocation(&self, members: &[Name], problems: &mut Problems) -> Option<Ask> {
        let before = problems.0.len();
        let action =
            problems.check("action", self.action.ok_or_else(|| "Choose new, change, renew or top_up.".into()))?;
        let mut name = |field, text| {
            let name = problems.check(field, given(text).map(Name::identifier).transpose()).flatten();
            if name.is_some() && action != Action::New {
                problems.add(field, "Only a new share has this field. A site admin can move one that exists.");
            }
            name
        };
        let (account, qos, parent) =
            (name("account", &self.account), name("qos", &self.qos), name("parent", &self.parent));
        let mut logins = |field, typed: &Option<Vec<String>>| {
            let typed = typed.as_deref().filter(|typed| !typed.is_empty());
            typed
                .and_then(|typed| problems.check(field, named(typed, "", |login| Name::identifier(login))))
                .unwrap_or_default()
        };
        let (mut users, mut leaving, all) = (
            logins("add_members", &self.add_members),
            logins("remove_members", &self.remove_members),
            logins("members", &self.members),
        );
        if self.members.is_some() {
            users = all.iter().filter(|login| !members.contains(login)).cloned().collect();
            leaving = members.iter().filter(|login| !all.contains(login)).cloned().collect();
        }
        let amounts = AmountSet::ALL
            .into_iter()
            .filter_map(|set| Some((set, self.amounts(set).as_ref()?.changes(set.field(), problems))));
        let allocation = Allocation {
            amounts: amounts.filter(|(_, amounts)| !amounts.is_empty()).collect(),
            priority_factor: self
                .priority_factor
                .as_ref()
                .and_then(|factor| problems.check("priority_factor", factor.factor())),
            budget: self.budget.as_ref().map(|budget| budget.check(problems)).unwrap_or_default(),
            action,
            account,
            qos,
            parent,
            users,
            leaving,
        };
        match (action, allocation.rows().len()) {
            _ if problems.0.len() > before => return None,
            (Action::Change, 0) => problems.add("ceiling", "Enter at least one thing that should change."),
            (Action::TopUp, _) if allocation.budget.is_empty() => {
                problems.add("budget.core_hours", "Enter the core-hours or GPU-hours to add.")
            }
            (Action::TopUp, 2..) => problems.add("budget.core_hours", "A top-up adds hours, and changes nothing else."),
            _ => return Some(Ask::Allocation(allocation)),
        }
        None
    }
}
