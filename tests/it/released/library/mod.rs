//! What `lib.rs` exported in 0.1.0, used as a program written against it would use it. The compiler
//! is the judge, so none of this is run. A release adds its new items here, and nothing is removed.

#![allow(deprecated)]
#![expect(dead_code, reason = "compiling it is the test")]

mod functions;
mod service;
mod types;

fn any<T>() -> T {
    unreachable!("none of this is run")
}
