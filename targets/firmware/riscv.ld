ENTRY(_start)

/* QEMU's loader clears the variables. They have a page of their own, as it slows writes to a page with code. */
SECTIONS {
  . = 0x80000000;
  .text : { KEEP(*(.text.start)) *(.text*) *(.rodata*) *(.srodata*) }
  .note.gnu.build-id : { *(.note.gnu.build-id) }
  . = ALIGN(4096);
  .data : { *(.data*) *(.sdata*) }
  .bss : { *(.sbss*) *(.bss*) }
  __stack_top = 0x80010000;
}
