//! Links the library that `WARPFUSE_LIB_DIR` names, or else the one that pkg-config knows, or else
//! one that it builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, os};

const SONAME: &str = "libwarpfuse.so.0";
const TOOLS: &str = "building warpfuse needs a C++20 compiler, CMake, make, libffi, and the headers \
    of fmt and xxHash (on Debian: apt-get install g++ cmake make libffi-dev libfmt-dev \
    libxxhash-dev); or set WARPFUSE_LIB_DIR to a folder that has libwarpfuse.so.0";

fn main() {
    if let Err(message) = link() {
        println!("cargo::error={message}");
    }
}

fn link() -> Result<(), String> {
    println!("cargo::rerun-if-env-changed=WARPFUSE_LIB_DIR");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    if cfg!(feature = "static") {
        return build(&out);
    }
    match named().or_else(installed) {
        Some(folder) => link_shared(&folder, &out),
        None => build(&out),
    }
}

fn named() -> Option<PathBuf> {
    let folder = env::var_os("WARPFUSE_LIB_DIR")?;
    (!folder.is_empty()).then(|| folder.into())
}

fn installed() -> Option<PathBuf> {
    pkg_config::Config::new()
        .atleast_version(env!("CARGO_PKG_VERSION"))
        .cargo_metadata(false)
        .env_metadata(true)
        .probe("warpfuse")
        .ok()?;
    let folder = pkg_config::get_variable("warpfuse", "libdir").ok()?;
    Some(folder.into())
}

// A build script cannot give its dependents an rpath. But `cargo run` and `cargo test` add to the
// loader's path those link folders that lie in the target folder, so the links are made there.
fn link_shared(folder: &Path, out: &Path) -> Result<(), String> {
    let library = folder.join(SONAME);
    if !folder.is_absolute() || !library.exists() {
        return Err(format!(
            "there is no library at {}; set WARPFUSE_LIB_DIR to the absolute path of the folder \
             that has {SONAME}",
            library.display()
        ));
    }
    for name in ["libwarpfuse.so", SONAME] {
        let link = out.join(name);
        _ = fs::remove_file(&link);
        os::unix::fs::symlink(&library, &link)
            .map_err(|error| format!("cannot make {}: {error}", link.display()))?;
    }
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=dylib=warpfuse");
    println!("cargo::metadata=lib_dir={}", folder.display());
    Ok(())
}

// Statically, so that the program runs wherever it is copied.
fn build(out: &Path) -> Result<(), String> {
    println!("cargo::rerun-if-changed=CMakeLists.txt");
    for source in ["CMakeLists.txt", "capi", "core", "runtime"] {
        println!("cargo::rerun-if-changed=../../../{source}");
    }
    let folder = out.join("build");
    let jobs = env::var("NUM_JOBS").expect("Cargo sets NUM_JOBS");
    run(Command::new("cmake").args(["-S", ".", "-DCMAKE_BUILD_TYPE=Release", "-B"]).arg(&folder))?;
    run(Command::new("cmake").arg("--build").arg(&folder).args(["--parallel", &jobs]))?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-lib=static=warpfuse_archive");
    let ffi = if folder.join("libwarpfuse_ffi.a").exists() { "static" } else { "dylib" };
    println!("cargo::rustc-link-lib={ffi}=warpfuse_ffi");
    println!("cargo::rustc-link-lib=dylib=stdc++");
    Ok(())
}

fn run(command: &mut Command) -> Result<(), String> {
    let failure = match command.output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) => error.to_string(),
    };
    for line in failure.lines() {
        println!("cargo::warning={line}");
    }
    Err(format!("{command:?} failed; {TOOLS}"))
}
