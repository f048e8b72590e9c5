; ModuleID = 'concatenate.c'
source_filename = "concatenate.c"

; Function Attrs: nofree norecurse nosync nounwind memory(argmem: readwrite) uwtable
define dso_local void @concatenate(ptr noalias noundef writeonly captures(none) %world, ptr noalias noundef readonly captures(none) %parent, ptr noalias noundef readonly captures(none) %local, i64 noundef %count) local_unnamed_addr #0 {
entry:
  %cmp59 = icmp sgt i64 %count, 0
  br i1 %cmp59, label %for.cond1.preheader, label %for.cond.cleanup

for.cond1.preheader:                              ; preds = %entry, %for.cond1.preheader
  %world.addr.063 = phi ptr [ %add.ptr34, %for.cond1.preheader ], [ %world, %entry ]
  %n.062 = phi i64 [ %inc33, %for.cond1.preheader ], [ 0, %entry ]
  %parent.addr.061 = phi ptr [ %add.ptr35, %for.cond1.preheader ], [ %parent, %entry ]
  %local.addr.060 = phi ptr [ %add.ptr36, %for.cond1.preheader ], [ %local, %entry ]
  %0 = load float, ptr %parent.addr.061, align 4, !tbaa !9
  %arrayidx11 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 4
  %1 = load float, ptr %arrayidx11, align 4, !tbaa !9
  %arrayidx15 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 8
  %2 = load float, ptr %arrayidx15, align 4, !tbaa !9
  %arrayidx20 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 12
  %3 = load float, ptr %arrayidx20, align 4, !tbaa !9
  %4 = load float, ptr %local.addr.060, align 4, !tbaa !9
  %arrayidx13 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 16
  %5 = load float, ptr %arrayidx13, align 4, !tbaa !9
  %mul14 = fmul float %1, %5
  %6 = tail call float @llvm.fmuladd.f32(float %0, float %4, float %mul14)
  %arrayidx18 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 32
  %7 = load float, ptr %arrayidx18, align 4, !tbaa !9
  %8 = tail call float @llvm.fmuladd.f32(float %2, float %7, float %6)
  %arrayidx23 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 48
  %9 = load float, ptr %arrayidx23, align 4, !tbaa !9
  %10 = tail call float @llvm.fmuladd.f32(float %3, float %9, float %8)
  store float %10, ptr %world.addr.063, align 4, !tbaa !9
  %arrayidx9.1 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 4
  %11 = load float, ptr %arrayidx9.1, align 4, !tbaa !9
  %arrayidx13.1 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 20
  %12 = load float, ptr %arrayidx13.1, align 4, !tbaa !9
  %mul14.1 = fmul float %1, %12
  %13 = tail call float @llvm.fmuladd.f32(float %0, float %11, float %mul14.1)
  %arrayidx18.1 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 36
  %14 = load float, ptr %arrayidx18.1, align 4, !tbaa !9
  %15 = tail call float @llvm.fmuladd.f32(float %2, float %14, float %13)
  %arrayidx23.1 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 52
  %16 = load float, ptr %arrayidx23.1, align 4, !tbaa !9
  %17 = tail call float @llvm.fmuladd.f32(float %3, float %16, float %15)
  %arrayidx28.1 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 4
  store float %17, ptr %arrayidx28.1, align 4, !tbaa !9
  %arrayidx9.2 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 8
  %18 = load float, ptr %arrayidx9.2, align 4, !tbaa !9
  %arrayidx13.2 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 24
  %19 = load float, ptr %arrayidx13.2, align 4, !tbaa !9
  %mul14.2 = fmul float %1, %19
  %20 = tail call float @llvm.fmuladd.f32(float %0, float %18, float %mul14.2)
  %arrayidx18.2 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 40
  %21 = load float, ptr %arrayidx18.2, align 4, !tbaa !9
  %22 = tail call float @llvm.fmuladd.f32(float %2, float %21, float %20)
  %arrayidx23.2 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 56
  %23 = load float, ptr %arrayidx23.2, align 4, !tbaa !9
  %24 = tail call float @llvm.fmuladd.f32(float %3, float %23, float %22)
  %arrayidx28.2 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 8
  store float %24, ptr %arrayidx28.2, align 4, !tbaa !9
  %arrayidx9.3 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 12
  %25 = load float, ptr %arrayidx9.3, align 4, !tbaa !9
  %arrayidx13.3 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 28
  %26 = load float, ptr %arrayidx13.3, align 4, !tbaa !9
  %mul14.3 = fmul float %1, %26
  %27 = tail call float @llvm.fmuladd.f32(float %0, float %25, float %mul14.3)
  %arrayidx18.3 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 44
  %28 = load float, ptr %arrayidx18.3, align 4, !tbaa !9
  %29 = tail call float @llvm.fmuladd.f32(float %2, float %28, float %27)
  %arrayidx23.3 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 60
  %30 = load float, ptr %arrayidx23.3, align 4, !tbaa !9
  %31 = tail call float @llvm.fmuladd.f32(float %3, float %30, float %29)
  %arrayidx28.3 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 12
  store float %31, ptr %arrayidx28.3, align 4, !tbaa !9
  %add.ptr.1 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 16
  %32 = load float, ptr %add.ptr.1, align 4, !tbaa !9
  %arrayidx11.1 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 20
  %33 = load float, ptr %arrayidx11.1, align 4, !tbaa !9
  %arrayidx15.1 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 24
  %34 = load float, ptr %arrayidx15.1, align 4, !tbaa !9
  %arrayidx20.1 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 28
  %35 = load float, ptr %arrayidx20.1, align 4, !tbaa !9
  %mul14.169 = fmul float %33, %5
  %36 = tail call float @llvm.fmuladd.f32(float %32, float %4, float %mul14.169)
  %37 = tail call float @llvm.fmuladd.f32(float %34, float %7, float %36)
  %38 = tail call float @llvm.fmuladd.f32(float %35, float %9, float %37)
  %arrayidx28.172 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 16
  store float %38, ptr %arrayidx28.172, align 4, !tbaa !9
  %mul14.1.1 = fmul float %33, %12
  %39 = tail call float @llvm.fmuladd.f32(float %32, float %11, float %mul14.1.1)
  %40 = tail call float @llvm.fmuladd.f32(float %34, float %14, float %39)
  %41 = tail call float @llvm.fmuladd.f32(float %35, float %16, float %40)
  %arrayidx28.1.1 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 20
  store float %41, ptr %arrayidx28.1.1, align 4, !tbaa !9
  %mul14.2.1 = fmul float %33, %19
  %42 = tail call float @llvm.fmuladd.f32(float %32, float %18, float %mul14.2.1)
  %43 = tail call float @llvm.fmuladd.f32(float %34, float %21, float %42)
  %44 = tail call float @llvm.fmuladd.f32(float %35, float %23, float %43)
  %arrayidx28.2.1 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 24
  store float %44, ptr %arrayidx28.2.1, align 4, !tbaa !9
  %mul14.3.1 = fmul float %33, %26
  %45 = tail call float @llvm.fmuladd.f32(float %32, float %25, float %mul14.3.1)
  %46 = tail call float @llvm.fmuladd.f32(float %34, float %28, float %45)
  %47 = tail call float @llvm.fmuladd.f32(float %35, float %30, float %46)
  %arrayidx28.3.1 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 28
  store float %47, ptr %arrayidx28.3.1, align 4, !tbaa !9
  %add.ptr.2 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 32
  %48 = load float, ptr %add.ptr.2, align 4, !tbaa !9
  %arrayidx11.2 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 36
  %49 = load float, ptr %arrayidx11.2, align 4, !tbaa !9
  %arrayidx15.2 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 40
  %50 = load float, ptr %arrayidx15.2, align 4, !tbaa !9
  %arrayidx20.2 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 44
  %51 = load float, ptr %arrayidx20.2, align 4, !tbaa !9
  %mul14.274 = fmul float %49, %5
  %52 = tail call float @llvm.fmuladd.f32(float %48, float %4, float %mul14.274)
  %53 = tail call float @llvm.fmuladd.f32(float %50, float %7, float %52)
  %54 = tail call float @llvm.fmuladd.f32(float %51, float %9, float %53)
  %arrayidx28.277 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 32
  store float %54, ptr %arrayidx28.277, align 4, !tbaa !9
  %mul14.1.2 = fmul float %49, %12
  %55 = tail call float @llvm.fmuladd.f32(float %48, float %11, float %mul14.1.2)
  %56 = tail call float @llvm.fmuladd.f32(float %50, float %14, float %55)
  %57 = tail call float @llvm.fmuladd.f32(float %51, float %16, float %56)
  %arrayidx28.1.2 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 36
  store float %57, ptr %arrayidx28.1.2, align 4, !tbaa !9
  %mul14.2.2 = fmul float %49, %19
  %58 = tail call float @llvm.fmuladd.f32(float %48, float %18, float %mul14.2.2)
  %59 = tail call float @llvm.fmuladd.f32(float %50, float %21, float %58)
  %60 = tail call float @llvm.fmuladd.f32(float %51, float %23, float %59)
  %arrayidx28.2.2 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 40
  store float %60, ptr %arrayidx28.2.2, align 4, !tbaa !9
  %mul14.3.2 = fmul float %49, %26
  %61 = tail call float @llvm.fmuladd.f32(float %48, float %25, float %mul14.3.2)
  %62 = tail call float @llvm.fmuladd.f32(float %50, float %28, float %61)
  %63 = tail call float @llvm.fmuladd.f32(float %51, float %30, float %62)
  %arrayidx28.3.2 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 44
  store float %63, ptr %arrayidx28.3.2, align 4, !tbaa !9
  %add.ptr.3 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 48
  %64 = load float, ptr %add.ptr.3, align 4, !tbaa !9
  %arrayidx11.3 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 52
  %65 = load float, ptr %arrayidx11.3, align 4, !tbaa !9
  %arrayidx15.3 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 56
  %66 = load float, ptr %arrayidx15.3, align 4, !tbaa !9
  %arrayidx20.3 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 60
  %67 = load float, ptr %arrayidx20.3, align 4, !tbaa !9
  %68 = load float, ptr %local.addr.060, align 4, !tbaa !9
  %69 = load float, ptr %arrayidx13, align 4, !tbaa !9
  %mul14.379 = fmul float %65, %69
  %70 = tail call float @llvm.fmuladd.f32(float %64, float %68, float %mul14.379)
  %71 = load float, ptr %arrayidx18, align 4, !tbaa !9
  %72 = tail call float @llvm.fmuladd.f32(float %66, float %71, float %70)
  %73 = load float, ptr %arrayidx23, align 4, !tbaa !9
  %74 = tail call float @llvm.fmuladd.f32(float %67, float %73, float %72)
  %arrayidx28.382 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 48
  store float %74, ptr %arrayidx28.382, align 4, !tbaa !9
  %75 = load float, ptr %arrayidx9.1, align 4, !tbaa !9
  %76 = load float, ptr %arrayidx13.1, align 4, !tbaa !9
  %mul14.1.3 = fmul float %65, %76
  %77 = tail call float @llvm.fmuladd.f32(float %64, float %75, float %mul14.1.3)
  %78 = load float, ptr %arrayidx18.1, align 4, !tbaa !9
  %79 = tail call float @llvm.fmuladd.f32(float %66, float %78, float %77)
  %80 = load float, ptr %arrayidx23.1, align 4, !tbaa !9
  %81 = tail call float @llvm.fmuladd.f32(float %67, float %80, float %79)
  %arrayidx28.1.3 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 52
  store float %81, ptr %arrayidx28.1.3, align 4, !tbaa !9
  %82 = load float, ptr %arrayidx9.2, align 4, !tbaa !9
  %83 = load float, ptr %arrayidx13.2, align 4, !tbaa !9
  %mul14.2.3 = fmul float %65, %83
  %84 = tail call float @llvm.fmuladd.f32(float %64, float %82, float %mul14.2.3)
  %85 = load float, ptr %arrayidx18.2, align 4, !tbaa !9
  %86 = tail call float @llvm.fmuladd.f32(float %66, float %85, float %84)
  %87 = load float, ptr %arrayidx23.2, align 4, !tbaa !9
  %88 = tail call float @llvm.fmuladd.f32(float %67, float %87, float %86)
  %arrayidx28.2.3 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 56
  store float %88, ptr %arrayidx28.2.3, align 4, !tbaa !9
  %89 = load float, ptr %arrayidx9.3, align 4, !tbaa !9
  %90 = load float, ptr %arrayidx13.3, align 4, !tbaa !9
  %mul14.3.3 = fmul float %65, %90
  %91 = tail call float @llvm.fmuladd.f32(float %64, float %89, float %mul14.3.3)
  %92 = load float, ptr %arrayidx18.3, align 4, !tbaa !9
  %93 = tail call float @llvm.fmuladd.f32(float %66, float %92, float %91)
  %94 = load float, ptr %arrayidx23.3, align 4, !tbaa !9
  %95 = tail call float @llvm.fmuladd.f32(float %67, float %94, float %93)
  %arrayidx28.3.3 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 60
  store float %95, ptr %arrayidx28.3.3, align 4, !tbaa !9
  %inc33 = add nuw nsw i64 %n.062, 1
  %add.ptr34 = getelementptr inbounds nuw i8, ptr %world.addr.063, i64 64
  %add.ptr35 = getelementptr inbounds nuw i8, ptr %parent.addr.061, i64 64
  %add.ptr36 = getelementptr inbounds nuw i8, ptr %local.addr.060, i64 64
  %exitcond.not = icmp eq i64 %inc33, %count
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.cond1.preheader, !llvm.loop !11

for.cond.cleanup:                                 ; preds = %for.cond1.preheader, %entry
  ret void
}

; Function Attrs: mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fmuladd.f32(float, float, float) #1

attributes #0 = { nofree norecurse nosync nounwind memory(argmem: readwrite) uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.errno.tbaa = !{!5}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!5 = !{!6, !6, i64 0}
!6 = !{!"int", !7, i64 0}
!7 = !{!"omnipotent char", !8, i64 0}
!8 = !{!"Simple C/C++ TBAA"}
!9 = !{!10, !10, i64 0}
!10 = !{!"float", !7, i64 0}
!11 = distinct !{!11, !12}
!12 = !{!"llvm.loop.mustprogress"}
