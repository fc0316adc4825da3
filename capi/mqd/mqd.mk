# The message-queue library for debuggers, and gdb's command. capi.mk includes this.

capi: $(BUILD)/lib/libtutti_mqd.so $(BUILD)/lib/tutti-gdb.py

$(BUILD)/lib/libtutti_mqd.so: capi/mqd/mqd.c capi/mqd/interface.h capi/bridge/layout.h
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -Wall -Werror -shared -fPIC $(LDFLAGS) -o $@ $<

$(BUILD)/lib/tutti-gdb.py: capi/mqd/tutti-gdb.py
	mkdir -p $(@D)
	cp $< $@
