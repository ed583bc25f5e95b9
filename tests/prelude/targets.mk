# Builds and runs check.cpp and products.cpp for each instruction set, with g++ and clang++. A set that
# this processor lacks runs as portable code of the same width.
has = $(shell grep -qw $(1) /proc/cpuinfo && echo yes)
FLAGS := -std=c++20 -O1 -fwrapv -ffp-contract=off -fno-strict-aliasing -fno-math-errno -w -Wno-psabi -I.
FLAGS_128 :=
FLAGS_256 := $(if $(call has,avx2),-mavx2 -mfma -mf16c,-DTW_VECTOR_BYTES=32)
FLAGS_512 := $(if $(call has,avx512bw),-mavx512bw -mavx512dq -mavx512vl -mfma -mbmi2,-DTW_VECTOR_BYTES=64)
FLAGS_aarch64 := -static

TARGETS := $(foreach compiler,g++ clang++,$(foreach set,128 256 512 aarch64,$(compiler)-$(set)))
.PHONY: all $(TARGETS)
all: $(TARGETS)

compiler = $(firstword $(subst -, ,$@))
set = $(lastword $(subst -, ,$@))
g++-aarch64: compiler = aarch64-linux-gnu-g++
clang++-aarch64: compiler = clang++ --target=aarch64-linux-gnu

$(TARGETS):
	@mkdir -p build/prelude
	@for program in check products; do \
		$(compiler) $(FLAGS) $(FLAGS_$(set)) tests/prelude/$$program.cpp -o build/prelude/$@ && \
		printf '%s: ' $@ && $(if $(filter aarch64,$(set)),qemu-aarch64) build/prelude/$@ || exit 1; \
	done
