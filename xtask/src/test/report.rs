//! What `cargo xtask test` prints. It ends with the failures, the test runners' results and each step's time.

use std::time::Duration;

use super::lanes::Outcome;

/// The output of a failed step waits for the end, where it is easy to find.
pub fn step_ended(outcome: &Outcome) {
    let printed = if outcome.result.is_ok() { outcome.printed.as_str() } else { "" };
    let title = if printed.is_empty() { String::new() } else { format!("--- {}\n", outcome.name) };
    println!("{title}{printed}{}", timing(outcome));
}

pub fn summary(outcomes: &[Outcome], took: Duration) {
    for Outcome { name, printed, result, .. } in outcomes {
        if let Err(error) = result {
            println!("\n--- {name}\n{printed}error: {error:#}");
        }
    }
    println!();
    for outcome in outcomes {
        for line in outcome.printed.lines().filter(|line| is_test_result(line)) {
            println!("{:<16} {line}", outcome.name);
        }
    }
    println!();
    outcomes.iter().for_each(|outcome| println!("{}", timing(outcome)));
    println!("{:>14.1} s  in all", took.as_secs_f64());
}

fn timing(outcome: &Outcome) -> String {
    let verdict = if outcome.result.is_ok() { "ok" } else { "FAILED" };
    format!("{verdict:<6} {:>7.1} s  {}", outcome.took.as_secs_f64(), outcome.name)
}

/// Whether libtest, `go test`, Node.js or pytest sums up its run with this line.
fn is_test_result(line: &str) -> bool {
    let starts = ["test result: ", "ok  \t", "FAIL\t", "# pass ", "# fail ", "ℹ pass ", "ℹ fail "];
    let is_pytest = line.starts_with(|c: char| c.is_ascii_digit())
        && (line.contains(" passed") || line.contains(" failed"));
    (is_pytest || starts.iter().any(|start| line.starts_with(start))) && !line.contains(" 0 passed; 0 failed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_results_of_each_runner_are_picked_out() {
        for line in [
            "test result: ok. 10 passed; 0 failed",
            "ok  \ttholepin.dev/sdk\t0.1s",
            "# pass 3",
            "1 failed, 2 passed in 0.1s",
        ] {
            assert!(is_test_result(line), "{line}");
        }
        for line in
            ["test result: ok. 0 passed; 0 failed", "test a_write_that_failed ... ok", "ok 1 - a test"]
        {
            assert!(!is_test_result(line), "{line}");
        }
    }
}
