# The Rust binding's part of the top Makefile's targets. It links the library in $(BUILD).

RUST_TARGET = $(abspath $(BUILD))/rust
RUST_LIBRARY = $(abspath $(BUILD))/capi
RUST_BINDINGS := bindings/rust/warpfuse-sys/src/bindings.rs
# Naming a CUDA version keeps cudarc from looking for nvcc.
CARGO = cd bindings/rust && CARGO_TARGET_DIR=$(RUST_TARGET) WARPFUSE_LIB_DIR=$(RUST_LIBRARY) \
  CUDARC_CUDA_VERSION=12000 cargo
CARGO_FLAGS := --locked --quiet --features cudarc

.PHONY: rust-tools rust-examples same-bits-rust test-rust test-long-rust test-install-rust \
  lint-rust format-rust bundle-rust

rust-tools:
	@scripts/install-rust

rust-examples: rust-tools
	$(CARGO) build $(CARGO_FLAGS) --examples

same-bits-rust: rust-examples
	@mkdir -p $(BUILD)/languages
	cp $(RUST_TARGET)/debug/examples/same_bits $(BUILD)/languages/same_bits_rust

test-rust: rust-examples
	export WARPFUSE_NVRTC="$$($(PYTHON) scripts/find_nvrtc.py)" WARPFUSE_CACHE_SIZE=0; \
	  $(CARGO) test $(CARGO_FLAGS) && $(RUST_TARGET)/debug/examples/add_rms_norm
	$(RUST_TARGET)/debug/examples/llama sim $(RUST_TARGET)/llama
	$(PYTHON) examples/rust/llama/check.py $(RUST_TARGET)/llama

test-long-rust: rust-tools
	$(CARGO) test $(CARGO_FLAGS) --test growth -- --ignored

test-install-rust: rust-tools
	@scripts/install-system-packages install
	scripts/test-install-rust $(BUILD)

lint-rust:
	@scripts/install-rust lint
	scripts/rust-bindgen | diff -u $(RUST_BINDINGS) -
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --quiet --all-targets -- -D warnings
	$(CARGO) clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	export RUSTDOCFLAGS="-D warnings"; $(CARGO) doc $(CARGO_FLAGS) --no-deps

format-rust:
	@scripts/install-rust lint
	bindings=$$(scripts/rust-bindgen) && printf '%s\n' "$$bindings" >$(RUST_BINDINGS)
	$(CARGO) fmt --all

bundle-rust: rust-tools
	$(CARGO) build $(CARGO_FLAGS) --release --examples
	for name in same_bits launch_benchmark llama add_rms_norm; do \
	  cp $(RUST_TARGET)/release/examples/$$name bundle/bin/$${name}_rust || exit 1; \
	done
