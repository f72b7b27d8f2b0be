//! Nothing that people type makes a reader panic, and a value is read as it was meant or not at all.

use itertools::Itertools;
use proptest::prelude::*;

use super::text::grouped;
use super::time::{self, Edge};
use super::{JobId, Name, Typed, hostlist};
use crate::garbling::{garbled, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn compressing_loses_no_node(names in prop::collection::btree_set("[ab](-[0-2])?[0-9]{0,3}", 0..40)) {
        let names = names.iter().map(|name| Name::parse(name).unwrap()).collect_vec();
        prop_assert_eq!(hostlist::expand(&hostlist::compress(&names)).unwrap().into_iter().sorted().collect_vec(), names);
    }

    #[test]
    fn a_garbled_host_list_keeps_its_nodes_or_is_refused(list in garbled("cpu[08-10,12],r[1-2]n9,login")) {
        if let Some(names) = hostlist::expand(&list).ok().filter(|names| names.len() < 1000) {
            let again = hostlist::expand(&hostlist::compress(&names)).unwrap();
            prop_assert!(again.iter().sorted().eq(names.iter().sorted().dedup()));
        }
    }

    #[test]
    fn an_amount_is_read_as_it_was_typed(number in 0..97_000_u64, separator in "[,' ]?", odd in garbled("1,280.5 TB")) {
        let typed = grouped(number).replace(',', &separator);
        prop_assert_eq!((Typed::of(&typed).count(), Typed(format!("{typed} GB")).gibibytes()), (Ok(number), Ok(number)));
        prop_assert_eq!(Typed(format!("{typed}.5T")).gibibytes(), Ok(number * 1024 + 512));
        let is_plain = !odd.contains(['-', '+', 'e']);
        prop_assert!(is_plain || Typed(odd).gibibytes().is_err());
    }

    #[test]
    fn a_time_is_read_back_from_its_form(minute in 28_000_000..32_000_000_i64, zone in prop::sample::select(&chrono_tz::TZ_VARIANTS[..]), odd in garbled("2027-03-28T02:30:00+01:00")) {
        let instant = chrono::DateTime::from_timestamp(minute * 60, 0).unwrap();
        for edge in [Edge::Start, Edge::End] {
            prop_assert_eq!(time::parse(&time::to_input(instant, zone, edge), zone, edge), Ok(instant));
            let _ = (time::parse(&odd, zone, edge), time::parse(odd.split('T').next().unwrap(), zone, edge), JobId::parse(&odd));
        }
    }

    #[test]
    fn a_name_holds_nothing_that_a_command_would_interpret(text in "[a-zA-Z0-9_.@-]{0,3}\\PC?[a-z]{0,3}") {
        let is_safe = |name: Name| !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.@-".contains(c));
        prop_assert!(Name::parse(&text).ok().is_none_or(is_safe));
    }
}
