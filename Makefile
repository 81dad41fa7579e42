# make              builds build/cellfs
# make demo         a short tour, in a temporary mount
# make test         all tests. SANITIZE=address,undefined or SANITIZE=thread builds them apart
# make lint         formatting, static checks, and the order of the layers
# make bench-mount  the mount beside bindfs and ext4
# make unihan       writes, backs up and restores Unicode's Unihan database

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
export BUILD

CFLAGS ?= $(if $(SANITIZE),-O1 -g -fno-omit-frame-pointer,-O2 -g -flto=auto)
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes $(if $(WERROR),-Werror)
SOURCE_FLAGS = -std=gnu17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags fuse3 2>/dev/null))
ALL_CFLAGS = $(SOURCE_FLAGS) $(WARNINGS) -pthread $(CPPFLAGS) $(CFLAGS) \
	$(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
STORE_LIBS := -llz4 -lunistring

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))
STORE_OBJECTS := $(call objects,engine/*.c engine/*/*.c region/*.c region/*/*.c)
TREE_OBJECTS := $(call objects,fs/*.c)
PROGRAM_OBJECTS := $(call objects,fs/fuse/*.c tools/*.c)
SUPPORT_OBJECTS := $(call objects,tests/support/*.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))

.PHONY: all test-programs source-flags clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/cellfs

$(BUILD)/cellfs: $(PROGRAM_OBJECTS) $(TREE_OBJECTS) $(STORE_OBJECTS)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ -lfuse3 $(STORE_LIBS)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(SUPPORT_OBJECTS) $(TREE_OBJECTS) $(STORE_OBJECTS)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka $(STORE_LIBS)

$(BUILD)/fsbench: $(BUILD)/tests/bench/fsbench.o
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

test-programs: $(BUILD)/cellfs $(BUILD)/fsbench $(UNIT_TESTS)

source-flags:
	@echo $(SOURCE_FLAGS)

clean:
	rm -rf build

-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d)
